import type { Route } from '../route';

export const OPERATOR_ROUTES: Route[] = [];
