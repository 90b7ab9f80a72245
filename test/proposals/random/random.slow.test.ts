import { Random } from '../../../bench/support/random';
import { governed, TOKENS } from '../../policy/support';
import { run, until, useServer, type Clone } from '../../support';
import { integrate, Issuer, proposalOf, propose, untilState } from '../support';
import { Author, FIRST_FILES, versionOf, versionsIn } from './author';
import { Model } from './model';

const server = useServer({ tokens: TOKENS });
const ci = new Issuer('ci');
const STEPS = Number(process.env.REVIEW_STEPS ?? 20);
const SEEDS = (process.env.REVIEW_SEEDS ?? '1').split(',');
const MOST_STEPS_TO_FINISH = 60;

/** One directory, in which an author, two reviewers, CI and a bystander act at random. */
class Episode {
  readonly story: string[] = [];
  readonly model: Model;
  private author: Author;
  private bystander: Clone;
  private tip: string;
  private active = [];
  private readonly judged = new Set<number>();
  /** For each piece of work, the version that was pushed last. */
  private readonly pushed = new Map<string, string>();

  constructor(
    private readonly path: string,
    private readonly style: string,
    private readonly needsApproval: boolean,
    private readonly random: Random,
  ) {
    this.model = new Model(needsApproval);
  }

  async begin() {
    const reviewed = this.needsApproval && { approvals: { min: 1 }, agentAutonomy: { paths: ['**'] } };
    const policy = { requiredChecks: [{ name: 'test' }], trustedIssuers: [ci.trusted], ...reviewed };
    const clone = await governed(server, this.path, policy, 'dev', FIRST_FILES);
    this.tip = await clone.head();
    this.author = new Author(clone, this.tip);
    this.bystander = await server.clone(this.path, 'bot');
  }

  async step() {
    const { author, random, active } = this;
    const at = random.between(0, author.works.length - 1);
    const [proposal, reviewer] = [random.pick(active), random.pick(['lead', 'second'])];
    const upTo = this.style === 'plain' || random.fraction() < 0.6 ? Infinity : at + 1;
    const rewrite = (bump: number) => async () => {
      author.works[at].version += bump;
      await author.rewriteFrom(at);
      await this.push(upTo);
    };
    const actions: [string, number, () => Promise<unknown>][] = [
      ['start', author.canStart ? 5 : 0, () => author.start().then(() => this.push())],
      ['amend', author.works.length > 0 ? 4 : 0, rewrite(1)],
      ['reword', author.works.length > 0 ? 1 : 0, rewrite(0)],
      ['rebase', author.works.length > 0 ? 2 : 0, () => author.rebase().then(() => this.push())],
      ['move main', 1, () => this.moveMain(author.works[at]?.name ?? 'w0')],
      ['approve', proposal ? 4 : 0, () => this.review(proposal, reviewer, 'approve')],
      ['object', proposal ? 2 : 0, () => this.review(proposal, reviewer, 'object')],
      ['hold', proposal ? 1 : 0, () => this.review(proposal, reviewer, 'hold')],
      ['fail', proposal ? 1 : 0, () => this.attest(proposal, false)],
      ['pass all', proposal ? 5 : 0, () => this.passAll()],
      ['close', proposal ? 1 : 0, () => this.close(proposal)],
    ];
    const [name, , act] = random.pick(actions.flatMap((action) => Array(action[1]).fill(action)));
    this.story.push(`${name} (work ${at} of ${author.works.map(versionOf)}, proposal ${proposal?.id}, ${reviewer})`);
    await act();
    await this.settle();
  }

  /** Pushes the lowest `count` commits: at once, or as a topic each. */
  private async push(count = Infinity) {
    const works = this.author.works.slice(0, count);
    for (const part of this.style === 'topics' ? works.map((work) => [work]) : [works]) {
      const { name, commit } = part.at(-1);
      const ref = `${commit}:refs/for/main${this.style === 'topics' ? `/${name}` : ''}`;
      const homes = await Promise.all(part.map((work) => this.homeOf(work.name)));
      const { refusal } = await this.author.clone.tryPush(ref, ...(this.style === 'stack' ? ['-o', 'stack'] : []));
      // Only half of a proposal that has several commits was pushed.
      if (refusal === 'COMMIT_DROPPED' && count < this.author.works.length) return this.push();
      expect([undefined, 'CHECK_FAILED', 'SUPERSEDED']).toContain(refusal);
      for (const [index, work] of part.entries()) {
        const former = this.pushed.get(work.name);
        if (homes[index] && former !== versionOf(work)) this.model.supersede(former, homes[index]);
        this.pushed.set(work.name, versionOf(work));
      }
    }
  }

  /** The active proposal that a piece of work was last pushed to. */
  private async homeOf(name: string) {
    for (const proposal of this.active) {
      const isHome =
        this.style === 'topics' ? proposal.topic === name : (await this.read(proposal)).includes(this.pushed.get(name));
      if (isHome) return proposal.id;
    }
  }

  private async read({ id }) {
    return versionsIn((await server.api('GET', `/proposals/${id}/diff`)).body);
  }

  private async review({ id, head }, reviewer: string, word: 'approve' | 'object' | 'hold') {
    this.model.review(reviewer, id, await this.read({ id }), word);
    const body = { head, decision: word === 'approve' ? word : 'request-changes', hold: word === 'hold' };
    expect((await server.api('POST', `/proposals/${id}/reviews`, body, { as: reviewer })).status).toBe(200);
  }

  private async attest({ id, missing }, passed: boolean) {
    if (missing.some(({ kind }) => kind === 'check')) await ci.attest(server, { id, missing }, { passed });
  }

  /** The highest go first, since they are the ones that could bring something with them. */
  private async passAll() {
    for (const proposal of this.active) {
      await this.attest(proposal, true);
      await this.settle();
    }
  }

  private async close({ id }) {
    this.model.close(id);
    await server.api('POST', `/proposals/${id}/close`);
  }

  /** Changes the first line of a file whose last line is being worked on, so that only git can merge the two. */
  private async moveMain(file: string) {
    const { bystander } = this;
    await bystander.git('pull', '--quiet');
    await bystander.commit({
      [file]: `${(await bystander.git('show', `HEAD:${file}`)).replace(/.*/, `step ${this.story.length}`)}\n`,
    });
    const { id } = await propose(bystander);
    await this.attest(await proposalOf(server, id), true);
    await untilState(server, id, 'integrated');
  }

  /** Waits until nothing more would land by itself, then shows the model what main has gained. */
  private async settle() {
    const list = async () => (await server.api('GET', `/proposals?path=${this.path}&owner=dev&limit=100`)).body.items;
    const all = await until(async () => {
      const found = await list();
      for (const proposal of found.filter(({ state }) => ['open', 'blocked'].includes(state))) {
        const { outcome, missing } = (await server.api('GET', `/proposals/${proposal.id}/preview`)).body;
        if (proposal.state === 'open' || outcome !== 'blocked') return false;
        proposal.missing = missing;
      }
      return `${(await list()).map(({ state }) => state)}` === `${found.map(({ state }) => state)}` && found;
    });
    this.active = all.filter(({ state }) => ['blocked', 'rejected'].includes(state));
    const landed = all.filter(({ id, state }) => state === 'integrated' && !this.judged.has(id));
    if (landed.length > 0) await this.judge(landed);
  }

  private async judge(landed) {
    const { clone } = this.author;
    await clone.git('fetch', '--quiet', 'origin', 'main');
    const steps = await clone.lines('rev-list', '--first-parent', '--reverse', `${this.tip}..FETCH_HEAD`);
    const commits = await clone.lines('rev-list', `${this.tip}..FETCH_HEAD`);
    for (const commit of steps) {
      const change = versionsIn(await clone.git('diff', `${commit}^`, commit));
      // A proposal that another has brought with it names the same commit, and is the lower of the two.
      const candidates = landed.filter(({ landedCommit }) => landedCommit === commit);
      const by = candidates.find(({ head }) => head === commit) ?? (await this.mergedIn(commit, candidates));
      if (change.length > 0) this.model.land(by.id, change);
      this.story.push(`  ${by?.id ?? 'the bystander'} landed ${change}`);
    }
    for (const { id } of landed) this.model.settle(id);
    for (const { id } of landed) this.judged.add(id);
    this.tip = steps.at(-1) ?? this.tip;
    await this.author.forget(this.model.landed, commits);
  }

  private async mergedIn(commit: string, candidates) {
    const merged = (await this.author.clone.tryGit('rev-parse', `${commit}^2`)).stdout.trim();
    return candidates.find(({ head }) => head === merged);
  }

  /** Does what the lowest proposal says to do, until none is left. */
  async finish() {
    for (let steps = 0; this.active.length > 0 && steps < MOST_STEPS_TO_FINISH; steps++) {
      const proposal = this.active.findLast(({ missing }) => !missing[0]?.hint.startsWith('trunkline proposal show'));
      const { id, head, refusal } = proposal;
      const { kind, hint, reviewer, proposalId } =
        refusal?.code === 'SUPERSEDED' ? { kind: 'superseded', ...refusal } : proposal.missing[0];
      this.story.push(`finish ${id}: ${refusal?.code ?? kind}`);
      if (refusal?.code === 'CHECK_FAILED') {
        await this.attest(proposal, true);
        await integrate(server, id, 'dev');
      } else if (kind === 'superseded' || kind === 'parent') {
        await this.bystander.git('remote', 'set-url', 'origin', server.gitUrl(this.path, 'dev'));
        await this.bystander.git('fetch', '--quiet', 'origin', head);
        await this.bystander.git('checkout', '--quiet', '--detach', head);
        expect((await run('sh', ['-c', hint], { cwd: this.bystander.dir })).stderr).toContain(`remote: proposal ${id}`);
      } else if (kind === 'changes') {
        this.model.lift(reviewer, proposalId);
        await server.api('POST', `/proposals/${proposalId}/lift`, {}, { as: reviewer });
      } else {
        await (kind === 'check' ? this.attest(proposal, true) : this.review(proposal, 'lead', 'approve'));
      }
      await this.settle();
    }
    return this.active;
  }
}

const EPISODES = SEEDS.flatMap((seed) =>
  ['plain', 'stack', 'topics'].flatMap((style) =>
    [true, false].map((needsApproval) => ({ seed, style, needsApproval })),
  ),
);

test.each(EPISODES)(
  'nothing lands that was superseded, objected to or not seen, and nothing is stuck: %j',
  async ({ seed, style, needsApproval }) => {
    const name = `${style}-${needsApproval}-${seed}`;
    const episode = new Episode(`/${name}`, style, needsApproval, new Random(name));
    await episode.begin();
    let stuck;
    try {
      for (let step = 0; step < STEPS; step++) await episode.step();
      stuck = await episode.finish();
    } catch (cause) {
      throw new Error(episode.story.join('\n'), { cause });
    }

    const { faults, landed } = episode.model;
    const story = faults.length + stuck.length > 0 ? episode.story : [];
    expect({ faults, stuck, story }).toEqual({ faults: [], stuck: [], story: [] });
    expect(landed.size).toBeGreaterThan(0);
  },
  600_000,
);
