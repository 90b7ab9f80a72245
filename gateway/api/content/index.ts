import type { Route } from '../route';
import { MOUNT_ROUTES } from './mounts';
import { VIEW_ROUTES } from './views';

export const CONTENT_ROUTES: Route[] = [...VIEW_ROUTES, ...MOUNT_ROUTES];
