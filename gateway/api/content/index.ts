import type { Route } from '../route';

export const CONTENT_ROUTES: Route[] = [];
