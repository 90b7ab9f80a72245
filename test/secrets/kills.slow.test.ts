import { Store } from '../storage/support';
import { expectWhole, useServer } from '../support';
import { followAdvice, MAKERS, placesHolding, purge } from './support';

const server = useServer();
const store = new Store(server);

/** Each step, and whether the refs have moved by then. */
const STEPS = Object.entries({
  rewritten: false,
  copied: false,
  locked: false,
  rowsChanged: false,
  beforeCommit: false,
  afterCommit: true,
  packsRetired: true,
  released: true,
});

/** The text is both in a pack and in a loose object. */
async function leak(path: string) {
  const text = MAKERS.github();
  const clone = await server.seed(`${path}/app`, { packed: text });
  await store.repack();
  await clone.commitAndPush({ loose: `loose ${text}` });
  await server.api('POST', '/tags', { name: 'v1', path: `${path}/app` });
  await server.tip(path);
  return { text, clone };
}

function refsAt(path: string) {
  const query = `SELECT commit AS id FROM views WHERE path IN ('/', $1, $1 || '/app')
                 UNION ALL SELECT id FROM refs WHERE path = $1 || '/app'`;
  return server.sql(query, [path]).then((rows) => rows.map(({ id }) => id));
}

test('these are all the steps of a purge', async () => {
  const { text } = await leak('/steps');
  const passed = await server.failpoints.passedBy(() => purge(server, { text }));
  expect(passed.filter((name) => name.startsWith('purge.'))).toEqual(STEPS.map(([step]) => `purge.${step}`).sort());
});

test.each(STEPS)(
  'a kill at %s leaves all or nothing, writes resume, and a second run finishes',
  async (step, isAll) => {
    const { text, clone } = await leak(`/${step}`);
    const before = await refsAt(`/${step}`);
    server.failpoints.arm(`purge.${step}`, 'kill');
    await expect(purge(server, { text })).rejects.toThrow('fetch failed');
    await server.restart();

    expect((await refsAt(`/${step}`)).filter((id) => before.includes(id))).toHaveLength(isAll ? 0 : 4);
    const { problems } = (await server.api('POST', '/verify')).body;
    expect(problems.map(({ code }) => code)).toEqual(isAll && step !== 'released' ? ['PURGE_UNFINISHED'] : []);
    await clone.commit({ next: 'next' });
    if (isAll) await followAdvice(clone, await clone.tryPush('HEAD:refs/for/main'));
    else await clone.push();

    await purge(server, { text });
    expect(await placesHolding(server, text)).toEqual([]);
    expect(store.packFiles('.pack')).toHaveLength(store.packFiles('.idx').length);
    await expectWhole(server);
  },
);
