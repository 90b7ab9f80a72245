import type { Monorepo } from '../monorepo/monorepo';

export function storageActivities(repo: Monorepo): object {
  void repo;
  return {};
}
