import { Client } from 'pg';
import { range, spread, timeMs } from '../measure/samples';
import { milliseconds, rounded, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Trunkline } from '../support';

const SENDERS = 8;
const DIRECTORIES = 20;
const WARM_UP_READS = 10;
const TIMED_READS = 30;

/** Landing this many would take an hour, so they are written as rows: a proposal, its integration and a review. */
async function insertEnded(connectionString: string, count: number): Promise<void> {
  const client = new Client({ connectionString });
  await client.connect();
  try {
    await client.query(
      `WITH ended AS (
         INSERT INTO proposals (path, owner, stage, head, title, commits, files, integration_id)
         SELECT '/old/' || n % 100, 'author', 'integrated', md5(n::text), 'An old change', '{}', '{}', 'old-' || n
         FROM generate_series(1, $1::int) n RETURNING *
       ), reviewed AS (
         INSERT INTO reviews (proposal_id, head, reviewer, decision) SELECT id, head, 'reviewer', 'approve' FROM ended
       )
       INSERT INTO operations (id, attempt, kind, path, requester, fingerprint, request, state, verdict, deadline)
       SELECT integration_id, 1, 'integration', path, owner, head, '{}', 'done', '{"state": "done"}', now() FROM ended`,
      [count],
    );
    await client.query('ANALYZE');
  } finally {
    await client.end();
  }
}

/** Each is a real proposal, which the server has blocked for want of an approval. */
export async function proposeWaiting(server: Trunkline, secret: string, count: number): Promise<void> {
  const author = { name: 'Author', email: 'author@example.com' };
  const send = async (sender: number): Promise<void> => {
    for (let index = sender; index < count; index += SENDERS) {
      const files = [{ path: `${index}.txt`, content: 'new\n' }];
      const commit = { path: `/new/${index % DIRECTORIES}`, message: `Change ${index}`, author, files };
      await server.api('POST', '/commits', commit, secret);
    }
  };
  await Promise.all(range(SENDERS).map(send));
}

export async function inbox({ waitingProposals, endedProposals }: Sizes): Promise<Result> {
  const server = new Trunkline();
  const { databaseUrl } = await server.shareServices();
  await server.start('serve');
  const mint = async (name: string, wanted: object): Promise<string> =>
    (await server.api<{ secret: string }>('POST', '/tokens', { name, ...wanted })).secret;
  const author = await mint('author', {});
  const reviewer = await mint('reviewer', { roles: ['review'], groups: ['leads'], paths: ['/new'] });
  await server.api('PUT', '/policies?path=/new', { approvals: { approvers: ['@leads'] } });
  await insertEnded(databaseUrl, endedProposals);
  await proposeWaiting(server, author, waitingProposals);

  const time = async (query: string, secret: string): Promise<number[]> => {
    const read = async (): Promise<void> => {
      const { items } = await server.api<{ items: unknown[] }>(
        'GET',
        `/proposals?${query}&limit=1000`,
        undefined,
        secret,
      );
      if (items.length !== waitingProposals) throw new Error(`${query} lists ${items.length} of ${waitingProposals}`);
    };
    const samples: number[] = [];
    while (samples.length < WARM_UP_READS + TIMED_READS) samples.push(await timeMs(read));
    return samples.slice(WARM_UP_READS);
  };
  const samples = { forMe: await time('waitingFor=me', reviewer), mine: await time('owner=me', author) };
  const figure = (whose: string, times: number[]): Figure => ({
    measure: `all of ${whose} inbox, with ${rounded(waitingProposals)} proposals waiting and ${rounded(endedProposals)} ended`,
    measured: milliseconds(spread(times)),
    value: spread(times).median,
    unit: ' ms',
    target: ['under', 200],
  });
  return { figures: [figure("a reviewer's", samples.forMe), figure("an author's", samples.mine)], samples };
}
