import type { UseQueryResult } from '@tanstack/react-query';
import { createContext, use } from 'react';
import type { Answer } from '../../client';
import { api, queries, refusalOf, SESSION_KEY, useRead } from './api';
import { covers } from './paths';

export type Me = Pick<Answer<'GET /me'>, 'name' | 'roles' | 'paths' | 'readPaths' | 'groups'>;

/** Someone with no token, on a server that lets anyone read. */
export const GUEST: Me = { name: '', roles: [], paths: [], readPaths: [], groups: [] };

export const MeContext = createContext(GUEST);
export const useMe = (): Me => use(MeContext);

/** Only for choosing what to offer: the server decides. */
export function can({ roles }: Me, ...anyOf: Me['roles']): boolean {
  return roles.some((role) => role === 'admin' || anyOf.includes(role));
}

/** Only for choosing what to ask for: the server decides. */
export function reads({ name, readPaths }: Me, path: string): boolean {
  return !name || readPaths.some((directory) => covers(directory, path));
}

/** The directories that a token reads below one that it does not read. */
export function readBelow(me: Me, path: string): string[] {
  return reads(me, path) ? [] : me.readPaths.filter((directory) => covers(path, directory));
}

function unlessSignedOut(error: unknown): null {
  if (refusalOf(error)?.code === 'UNAUTHENTICATED') return null;
  throw error;
}

async function whoAmI(): Promise<Me | null> {
  const me = await api.call('GET /me').catch(unlessSignedOut);
  return me ?? api.call('GET /site').then(() => GUEST, unlessSignedOut);
}

/** Null if the browser has to sign in. */
export function useSession(): UseQueryResult<Me | null> {
  return useRead(SESSION_KEY, whoAmI);
}

/** Resetting drops all that was read with another token. */
export async function signIn(secret: string): Promise<void> {
  await api.call('POST /session', { body: { secret } });
  await queries.resetQueries();
}

export async function signOut(): Promise<void> {
  await api.call('DELETE /session');
  await queries.resetQueries();
}

/** Uses the code of a link from `trunkline open`, and takes it out of the address. Gives the error, if any. */
export async function signInByLink(): Promise<Error | undefined> {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (!code) return undefined;
  history.replaceState(null, '', location.pathname + location.search);
  return signIn(code).then(
    () => undefined,
    (error: Error) => error,
  );
}
