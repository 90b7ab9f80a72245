import { until, type Clone, type Files, type TestServer } from '../support';
import { commitAndPropose, proposalOf, setPolicy } from '../proposals/support';

export const TOKENS = {
  dev: {},
  other: {},
  bot: { kind: 'agent' },
  lead: { roles: ['push', 'review'] },
  second: { roles: ['review'] },
};

/** Makes a directory, gives it this policy, and gives a clone of it. */
export async function governed(server: TestServer, path: string, policy: object, as = 'dev', files: Files = {}) {
  const clone = await server.seed(path, { 'first.txt': 'first', ...files }, as);
  await setPolicy(server, path, policy);
  return clone;
}

export const kindsOf = ({ missing }) => missing.map(({ kind }) => kind);

/** Proposes these files, checks that the proposal waits for just these kinds of thing, and gives its document. */
export async function blockedOn(server: TestServer, kinds: string[], clone: Clone, files: Files, ...options: string[]) {
  const pushed = await commitAndPropose(clone, files, ...options);
  expect(pushed).toMatchObject({ ok: true });
  const proposal = await proposalOf(server, pushed.id);
  expect([proposal.state, ...kindsOf(proposal)]).toEqual(['blocked', ...kinds]);
  return proposal;
}

/** Waits until the blocked integration has looked again by itself, and gives the proposal's document. */
export function untilJudgedAgain(server: TestServer, { id, revision }) {
  return until(async () => {
    const proposal = await proposalOf(server, id);
    return proposal.revision > revision && proposal.state === 'blocked' && proposal;
  });
}

export async function mint(server: TestServer, name: string, roles: string[]) {
  return { secret: (await server.api('POST', '/tokens', { name, roles })).body.secret as string };
}

export async function revoke(server: TestServer, name: string) {
  expect(await server.api('DELETE', `/tokens/${name}`)).toMatchObject({ status: 200 });
}

/** `actor action`, oldest first. */
export async function audited(server: TestServer, path: string, action: string) {
  const { items } = (await server.api('GET', `/audit?path=${path}&action=${action}`)).body;
  return items.reverse().map((entry) => `${entry.actor} ${entry.action}`);
}
