import type { Monorepo } from '../monorepo/monorepo';

export function outboxActivities(repo: Monorepo): object {
  void repo;
  return {};
}
