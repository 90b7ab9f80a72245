import { OPERATOR_ROUTES } from './operator';
import { MOUNT_ROUTES } from './mounts';
import { VIEW_ROUTES } from './views';
import { STORAGE_ROUTES } from './storage';
import { WORKTREE_ROUTES } from './worktrees';
import { PROPOSAL_ROUTES } from './proposals';
import { EVENT_ROUTES } from './events';
import { READ_ROUTES } from './reads';
import { TAG_ROUTES } from './tags';
import { openApiDocument } from './openapi';
import { route, type Route } from './route';

export const ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/openapi.json',
    summary: 'Describe this API',
    access: 'public',
    response: 'application/json',
    handle: (): object => openApiDocument(ROUTES),
  }),
  route({
    method: 'GET',
    path: '/signing-key',
    summary: "Get the OpenPGP key that verifies the server's commits",
    access: 'public',
    response: 'text/plain',
    handle: ({ repo }) => repo.signer.publicKey,
  }),
  ...OPERATOR_ROUTES,
  ...VIEW_ROUTES,
  ...MOUNT_ROUTES,
  ...READ_ROUTES,
  ...TAG_ROUTES,
  ...EVENT_ROUTES,
  ...STORAGE_ROUTES,
  ...WORKTREE_ROUTES,
  ...PROPOSAL_ROUTES,
];
