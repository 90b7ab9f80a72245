import type { Monorepo } from '../monorepo/monorepo';
import type { Authenticator } from './auth';

/** What every route is given. */
export interface Gateway {
  repo: Monorepo;
  auth: Authenticator;
  /** Fires when the server begins to stop. A response that could go on for ever must end then. */
  stopping: AbortSignal;
}
