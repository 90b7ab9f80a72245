import type { Route } from '../route';

export const WORKTREE_ROUTES: Route[] = [];
