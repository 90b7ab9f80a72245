import type { Route } from '../route';

export const EVENT_ROUTES: Route[] = [];
