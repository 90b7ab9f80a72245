import type { Route } from '../route';
import { blobRoute } from './blob';
import { filesRoute } from './files';
import { logRoute } from './log';
import { treeRoute } from './tree';

export const READ_ROUTES: Route[] = [treeRoute, blobRoute, logRoute, filesRoute];
