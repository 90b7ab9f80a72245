import { setTimeout as sleep } from 'node:timers/promises';
import { IMPORT_REF } from '../../core/push';
import { Agent, run, scratch, until } from '../support';
import { APART } from './checker';
import type { Cluster } from './cluster';

const PAUSE_MS = 1500;
const ANSWER_MS = 600_000;
const POLICY = { deniedPaths: ['*.key'] };
const IMPORTED = `${APART}/imported`;
const placeOf = (moves: number): string => `${APART}/moving/${moves}`;

/** Moves one directory again and again while its first clone pushes on, and keeps catching up with an import beside it. */
export class Movers {
  readonly done = { moves: 0, 'pushes to the old address': 0, imports: 0 };
  private readonly pushed: string[] = [];
  private readonly imported: string[] = [];
  private loops: Promise<void>[] = [];
  private stopping = false;

  constructor(private readonly cluster: Cluster) {}

  async start(): Promise<void> {
    const { trunkline } = this.cluster;
    const stayer = await Agent.clone(trunkline.gitUrl(placeOf(0)), scratch('movers'), 'stayer');
    const source = await Agent.clone(trunkline.gitUrl(IMPORTED), scratch('movers'), 'source');
    await stayer.commit({ first: '' }, 'Start');
    await until('the moving directory is founded', async () => (await stayer.push()).ok);
    await trunkline.api('PUT', `/policies?path=${placeOf(0)}`, POLICY);
    this.loops = [() => this.move(), (n: number) => this.push(stayer, n), (n: number) => this.catchUp(source, n)].map(
      async (step) => {
        for (let n = 0; !this.stopping; n++) await sleep(PAUSE_MS).then(() => step(n));
      },
    );
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.loops);
  }

  /** A fault may cut the answer off, so it asks a live gateway with the same key until it has one. */
  private async move(): Promise<void> {
    const { trunkline } = this.cluster;
    const { moves } = this.done;
    const headers = {
      Authorization: `Bearer ${trunkline.token}`,
      'Idempotency-Key': `move-${moves}`,
      Connection: 'close',
    };
    const body = JSON.stringify({ from: placeOf(moves), to: placeOf(moves + 1) });
    for (const end = Date.now() + ANSWER_MS; Date.now() < end; await sleep(PAUSE_MS)) {
      const url = `${trunkline.url}/api/v1/moves`;
      const answer = await fetch(url, { method: 'POST', headers, body }).catch(() => undefined);
      await answer?.body?.cancel();
      if (answer?.ok) return void this.done.moves++;
    }
  }

  private async push(agent: Agent, n: number): Promise<void> {
    await agent.git('remote', 'set-url', 'origin', this.cluster.trunkline.gitUrl(placeOf(0)));
    if (!(await agent.tryGit('fetch', '--quiet', 'origin', 'main')).ok) return;
    await agent.git('reset', '--quiet', '--hard', 'FETCH_HEAD');
    await agent.commit({ [`stayer-${n}`]: `${n}\n` }, `Stay ${n}`);
    if ((await agent.push()).ok) this.done['pushes to the old address'] = this.pushed.push(`stayer-${n}`);
  }

  private async catchUp(source: Agent, n: number): Promise<void> {
    await source.git('remote', 'set-url', 'origin', this.cluster.trunkline.gitUrl(IMPORTED));
    await source.commit({ [`source-${n}`]: `${n}\n` }, `Write ${n}`);
    if ((await source.push(IMPORT_REF)).ok) this.done.imports = this.imported.push(`Write ${n}`);
  }

  /** `root` is a clone of `/`, made once all has come to rest. */
  async check(root: string): Promise<{ kind: string; detail: string }[]> {
    const { trunkline } = this.cluster;
    const place = placeOf(this.done.moves);
    const lines = async (...args: string[]): Promise<string[]> => (await run('git', args, { cwd: root })).split('\n');
    const files = (await lines('ls-files', `.${APART}/moving`)).map((file) => `/${file}`);
    const subjects = await lines('log', '--format=%s', '--', `.${IMPORTED}`);
    const { items } = await trunkline.api<{ items: { path: string }[] }>('GET', `/policies?path=${APART}`);
    const governed = items.map(({ path }) => path).filter((path) => path.startsWith(APART));
    const problem = (kind: string, detail: string): { kind: string; detail: string } => ({ kind, detail });
    return [
      ...files
        .filter((file) => !file.startsWith(`${place}/`))
        .map((file) => problem('torn', `${file} is not in ${place}`)),
      ...this.pushed.filter((name) => !files.includes(`${place}/${name}`)).map((name) => problem('lost', name)),
      ...this.imported.filter((subject) => !subjects.includes(subject)).map((subject) => problem('lost', subject)),
      ...(governed.join() === place ? [] : [problem('torn', `the policy of ${place} is at ${governed.join()}`)]),
    ];
  }
}
