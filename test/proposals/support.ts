import { generateKeyPairSync } from 'node:crypto';
import { publicKeyText, signStatement } from '../../core/policy/attestation';
import { until, type Clone, type Files, type TestServer } from '../support';

export const TEN_LINES = Array.from({ length: 10 }, (_, index) => `line ${index}\n`).join('');

/** A directory, and two clones of it. The second is the token `other`'s. */
export async function pair(server: TestServer, path: string, files: Files = { 'shared.txt': TEN_LINES }) {
  return [await server.seed(path, files), await server.clone(path, 'other')];
}

/** An operation's rows in the queue, oldest first. */
export function rowsOf(server: TestServer, operationId: string) {
  const query = "SELECT id, superseded_by, outcome->>'state' AS state FROM queue WHERE operation_id = $1 ORDER BY id";
  return server.sql(query, [operationId]);
}

/** Pushes HEAD to refs/for/main. Never throws. `id` is the proposal's. */
export async function propose(clone: Clone, ...options: string[]) {
  const result = await clone.tryPush('HEAD:refs/for/main', ...options.map((option) => `--push-option=${option}`));
  return { ...result, id: Number(/remote: proposal (\d+)/.exec(result.stderr)?.[1]), head: await clone.head() };
}

export async function commitAndPropose(clone: Clone, files: Files, ...options: string[]) {
  await clone.commit(files);
  return propose(clone, ...options);
}

export async function proposalOf(server: TestServer, id: number) {
  return (await server.api('GET', `/proposals/${id}`)).body;
}

export function untilState(server: TestServer, id: number, state: string) {
  return until(async () => {
    const proposal = await proposalOf(server, id);
    return proposal.state === state && proposal;
  });
}

export function integrate(server: TestServer, id: number, as: string | { secret: string } = 'admin', body = {}) {
  return server.api('POST', `/proposals/${id}/integrate`, body, { as });
}

export function review(server: TestServer, { id, head }, as: string | { secret: string }, decision = 'approve') {
  return server.api('POST', `/proposals/${id}/reviews`, { head, decision }, { as });
}

export async function setPolicy(server: TestServer, path: string, document: object) {
  const answer = await server.api('PUT', `/policies?path=${path}`, document);
  expect(answer).toMatchObject({ status: 200 });
  return answer.body;
}

export async function read(server: TestServer, path: string) {
  const { status, body } = await server.api('GET', `/blob?path=${encodeURIComponent(path)}`);
  return status === 200 ? body : undefined;
}

export function commitByApi(server: TestServer, path: string, files: Files, { as = 'admin', key = '', ...more } = {}) {
  const body = {
    path,
    message: 'Edit by the API',
    author: { name: 'Test Author', email: 'author@example.com' },
    files: Object.entries(files).map(([path, content]) =>
      content === null ? { path, delete: true } : { path, content },
    ),
    ...more,
  };
  return server.api('POST', '/commits', body, { as, headers: key ? { 'Idempotency-Key': key } : {} });
}

export class Issuer {
  readonly key = generateKeyPairSync('ed25519').privateKey;
  readonly trusted;

  constructor(readonly name: string) {
    this.trusted = { name, publicKey: publicKeyText(this.key) };
  }

  /** Attests the first check that this proposal document lacks. */
  attest(server: TestServer, { id, missing }, changes = {}, as = 'admin') {
    const { path, check } = missing.find(({ kind }) => kind === 'check');
    const { name, subject, policyVersion } = check;
    const statement = { proposal: id, path, policyVersion, check: name, subject, passed: true, issuer: this.name };
    const signed = signStatement({ ...statement, issuedAt: new Date().toISOString(), ...changes }, this.key);
    return server.api('POST', `/proposals/${id}/attestations`, signed, { as });
  }
}

/** Amends HEAD with these files, keeping its message unless one is given. Gives the new commit's id. */
export async function amend(clone: Clone, files: Files, message?: string) {
  clone.write(files);
  await clone.git('add', '--all');
  await clone.git('commit', '--quiet', '--amend', ...(message ? ['--message', message] : ['--no-edit']));
  return clone.head();
}

/** Every event about a proposal so far, as `[what, data]`, once one of the type `last` has come. */
export function eventsOf(server: TestServer, id: number, last: string) {
  return until(async () => {
    const query =
      "SELECT substr(type, 10) AS what, data FROM events WHERE data->>'proposalId' = $1 AND type LIKE 'proposal.%' ORDER BY number";
    const events = await server.sql(query, [id]);
    return events.at(-1)?.what === last && events;
  });
}
