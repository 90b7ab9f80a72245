import type { Monorepo } from '../monorepo/monorepo';

export function proposalActivities(repo: Monorepo): object {
  void repo;
  return {};
}
