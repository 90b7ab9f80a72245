import type { Route } from '../route';
import { COMMIT_ROUTES } from './commits';
import { DECISION_ROUTES } from './decisions';
import { INTEGRATE_ROUTE } from './integrate';
import { LEASE_ROUTES } from './leases';
import { POLICY_ROUTES } from './policies';
import { READING_ROUTES } from './reading';

export const PROPOSAL_ROUTES: Route[] = [
  ...READING_ROUTES,
  ...DECISION_ROUTES,
  INTEGRATE_ROUTE,
  ...COMMIT_ROUTES,
  ...POLICY_ROUTES,
  ...LEASE_ROUTES,
];
