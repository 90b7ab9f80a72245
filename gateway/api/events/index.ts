import type { Route } from '../route';
import { streamRoute } from './stream';
import { WEBHOOK_ROUTES } from './webhooks';

export const EVENT_ROUTES: Route[] = [streamRoute, ...WEBHOOK_ROUTES];
