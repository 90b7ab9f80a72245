import type { Route } from '../route';

export const PROPOSAL_ROUTES: Route[] = [];
