import type { Monorepo } from '../../monorepo/monorepo';

export function worktreeActivities(repo: Monorepo): object {
  void repo;
  return {};
}
