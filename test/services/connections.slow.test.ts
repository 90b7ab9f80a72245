import { Client } from 'pg';
import { DatabaseProxy } from '../../bench/support/database-proxy';
import { isDatabaseUnavailable } from '../../db/connection';
import { Database } from '../../db/database';
import { GC_LOCK, holdingOffGc, LOCK_SPACE, takeWriteLock } from '../../db/locks';
import { Notifier } from '../../db/notifier';
import { transaction } from '../../db/pool';
import { createLog } from '../../runtime/log';
import { TestServer, until } from '../support';

const { name, databaseUrl } = new TestServer({});
const direct = new Client(databaseUrl);
const proxy = new DatabaseProxy();
const opened: Database[] = [];
let url: string;

function open(address = url) {
  const settings = { connections: 4, silenceSeconds: 2, idleTransactionSeconds: 3 };
  opened.push(new Database(address, settings, createLog('silent')));
  return opened.at(-1);
}

const rows = async (text: string) => (await direct.query(text)).rows;
const waiting = async () =>
  (await rows("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'")).length;
const unavailable = (work: Promise<unknown>) => work.then(() => 'answered', isDatabaseUnavailable);

beforeAll(async () => {
  const shared = new Client(process.env.TEST_DATABASE_URL);
  await shared.connect();
  await shared.query(`CREATE DATABASE ${name}`);
  await shared.query(`CREATE ROLE ${name} LOGIN CONNECTION LIMIT 2`);
  await Promise.all([shared.end(), direct.connect()]);
  await direct.query(`ALTER DATABASE ${name} SET synchronous_commit = off`);
  await direct.query(`ALTER DATABASE ${name} SET statement_timeout = '1s'`);
  url = await proxy.start(databaseUrl);
});
afterEach(async () => {
  proxy.resume();
  await Promise.all(opened.splice(0).map((database) => database.close()));
});
afterAll(() => Promise.all([direct.end(), proxy.stop()]));

test("a session has our guards whatever the database and the URL say, and keeps the URL's other options", async () => {
  const shown = async (options: string) => {
    const pool = open(`${url}&options=${encodeURIComponent(options)}`).pool(1);
    const all = (await pool.query('SHOW ALL')).rows;
    return Object.fromEntries(all.map(({ name, setting }) => [name, setting]));
  };

  expect(await shown('-c work_mem=7MB -c default_transaction_isolation=serializable')).toMatchObject({
    work_mem: '7MB',
    synchronous_commit: 'on',
    statement_timeout: '0',
    default_transaction_isolation: 'read committed',
    idle_in_transaction_session_timeout: '3s',
  });
  expect(await shown('-c synchronous_commit=remote_apply')).toMatchObject({ synchronous_commit: 'remote_apply' });
});

test('in a silence, queries, commits and new connections fail as unavailable, and afterwards the pool works', async () => {
  const pool = open().pool(3);
  await Promise.all([pool.query('SELECT'), pool.query('SELECT')]);

  const committing = transaction(pool, async (tx) => {
    await tx.query('SELECT');
    proxy.silence();
    return Promise.all([pool.query('SELECT'), pool.query('SELECT')].map(unavailable)).then((both) =>
      expect(both).toEqual([true, true]),
    );
  });
  expect(await unavailable(committing)).toBe(true);

  proxy.resume();
  expect((await pool.query('SELECT 1 AS one')).rows).toEqual([{ one: 1 }]);
  expect(await unavailable(pool.query("SELECT 'x'::int"))).toBe(false);
});

test('a connection that alone is dead is given up, and PostgreSQL frees the locks that it held', async () => {
  const pool = open().pool(2);
  const holding = holdingOffGc(pool, () =>
    transaction(pool, async (tx) => {
      await takeWriteLock(tx);
      proxy.abandon();
    }),
  );

  await expect(holding).rejects.toThrow('the connection to PostgreSQL was lost');
  await transaction(pool, async (tx) => {
    await takeWriteLock(tx);
    await tx.query(`SELECT pg_advisory_xact_lock(${LOCK_SPACE}, ${GC_LOCK})`);
  });
});

test('slow work and a wait for a lock outlast the limits, even on a full server', async () => {
  const pool = open().pool(2);
  const full = open(url.replace('trunkline@', `${name}@`)).pool(2);
  await Promise.all([full.query('SELECT'), full.query('SELECT')]);
  let waits;

  await transaction(pool, async (tx) => {
    await takeWriteLock(tx);
    waits = Promise.all([transaction(pool, takeWriteLock), transaction(full, takeWriteLock)]);
    await until(async () => (await waiting()) === 2);
    await direct.query('SELECT pg_sleep(5)');
  });

  expect(await waits).toHaveLength(2);
});

test('a listener whose connection is dead listens again, and wakes those who may have missed news', async () => {
  const notifier = new Notifier(open());
  const watch = notifier.watch('news');
  expect(await watch.next(60_000)).toBe(true);

  proxy.abandon();
  expect(await watch.next(60_000)).toBe(true);

  expect(watch.take()).toBe(false);
  await notifier.tellAll(direct, ['news']);
  expect(await watch.next(60_000)).toBe(true);
  notifier.stop();
});
