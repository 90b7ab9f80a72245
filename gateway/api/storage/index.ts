import type { Route } from '../route';

export const STORAGE_ROUTES: Route[] = [];
