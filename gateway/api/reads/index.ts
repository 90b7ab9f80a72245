import type { Route } from '../route';

export const READ_ROUTES: Route[] = [];
