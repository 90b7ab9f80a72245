import type { Route } from '../route';
import { AUDIT_ROUTES } from './audit';
import { HEALTH_ROUTES } from './health';
import { OPERATION_ROUTES } from './operations';
import { QUEUE_ROUTES } from './queue';
import { TOKEN_ROUTES } from './tokens';

export const OPERATOR_ROUTES: Route[] = [
  ...QUEUE_ROUTES,
  ...OPERATION_ROUTES,
  ...TOKEN_ROUTES,
  ...AUDIT_ROUTES,
  ...HEALTH_ROUTES,
];
