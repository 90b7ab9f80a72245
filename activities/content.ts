import type { Monorepo } from '../monorepo/monorepo';

export function contentActivities(repo: Monorepo): object {
  void repo;
  return {};
}
