import type { Route } from '../route';
import { VIEW_ROUTES } from './views';

export const CONTENT_ROUTES: Route[] = [...VIEW_ROUTES];
