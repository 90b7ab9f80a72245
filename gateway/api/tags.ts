import type { Route } from './route';

export const TAG_ROUTES: Route[] = [];
