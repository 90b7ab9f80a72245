import { isDeepStrictEqual } from 'node:util';
import { CheckedDirectory } from '../load/checked';
import { alternate, median, range, spread, timeMs } from '../measure/samples';
import { startTrunkline } from '../peers/trunkline';
import { rounded, timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { until, type Trunkline } from '../support';
import { smallMonorepo, warmUp } from './arena';
import { LonePair } from './lone';

const PUSHES_IN_A_ROW = 10;
const PROPOSERS = 8;

interface Scenario {
  jobs: number;
  batch: number;
  /** How many of the changes fail the check. They are spread evenly. */
  bad: number;
  /** The targets: for the time, and for the runs beyond the ideal number. */
  timesIdeal: number;
  spareRuns?: number;
}

interface Drained {
  seconds: number;
  runs: number;
}

async function warmServer(sizes: Sizes): Promise<Trunkline> {
  const peer = await startTrunkline(await smallMonorepo());
  await warmUp(peer, sizes);
  return peer.server;
}

/** Proposes each file, has `test` decide them all, and throws unless just the bad ones were rejected. */
async function drain(directory: CheckedDirectory, files: string[], test: () => Promise<Drained>): Promise<Drained> {
  for (const file of files) await directory.propose(file);
  const drained = await test();
  const failed = (await directory.proposals('rejected')).filter(({ refusal }) => refusal?.code === 'CHECK_FAILED');
  const sound = files.filter((file) => !file.endsWith('.bad')).sort();
  const landed = await directory.landedFiles();
  if (!isDeepStrictEqual(landed, sound) || failed.length !== files.length - sound.length) {
    throw new Error(`In ${directory.path}, ${failed.length} changes failed, and these landed: ${landed.join(' ')}`);
  }
  return drained;
}

export async function train(sizes: Sizes, { jobs, batch, bad, timesIdeal, spareRuns }: Scenario): Promise<Result> {
  const { trainChanges, checkSeconds } = sizes;
  const badPlaces = range(bad).map((index) => Math.floor(((index + 0.5) * trainChanges) / bad));
  const files = range(trainChanges).map((index) => `change-${index}.${badPlaces.includes(index) ? 'bad' : 'txt'}`);
  const server = await warmServer(sizes);

  const ridden = await CheckedDirectory.create(server, '/ridden', checkSeconds, { batch });
  const ours = await drain(ridden, files, async () => {
    await server.startRunner(['--jobs', String(jobs)]);
    await ridden.untilDecided();
    const endedAt = Date.now();
    const begun = (await ridden.runs()).filter((run) => run.try > 0);
    const startedAt = Math.min(...begun.map((run) => Date.parse(run.startedAt ?? run.createdAt)));
    return { seconds: (endedAt - startedAt) / 1000, runs: begun.reduce((tries, run) => tries + run.try, 0) };
  });

  const attested = sizes.attestLoop ? await CheckedDirectory.create(server, '/attested', checkSeconds) : undefined;
  const theirs =
    attested &&
    (await drain(attested, files, async () => {
      const startedAt = Date.now();
      const runs = await attested.attestInLoops(jobs);
      return { seconds: (Date.now() - startedAt) / 1000, runs };
    }));

  const idealRuns = Math.ceil(trainChanges / batch);
  const idealSeconds = Math.ceil(idealRuns / jobs) * checkSeconds;
  const changes = `${trainChanges} changes${bad > 0 ? `, ${bad} of them bad,` : ''}`;
  return {
    figures: [
      {
        measure: `deciding ${changes} with ${jobs} jobs${batch > 1 ? ` and batches of ${batch}` : ''}, against the ideal`,
        measured: `${rounded(ours.seconds)} s`,
        against: `${idealSeconds} s${theirs ? `; ${rounded(theirs.seconds)} s with attest run` : ''}`,
        value: ours.seconds / idealSeconds,
        unit: '×',
        target: ['at most', timesIdeal],
      },
      {
        measure: 'runs begun',
        against: `${idealRuns} at best${theirs ? `; ${theirs.runs} with attest run` : ''}`,
        value: ours.runs,
        unit: '',
        target: spareRuns === undefined ? undefined : ['at most', idealRuns + spareRuns],
      },
    ],
    samples: { ours, theirs, idealSeconds, idealRuns },
  };
}

export async function loneChange(sizes: Sizes): Promise<Result> {
  const { loneChanges, checkSeconds } = sizes;
  const server = await warmServer(sizes);

  /** From the start of the push until the change has landed, less the check's own time. */
  async function extraSeconds(directory: CheckedDirectory, land: () => Promise<unknown>): Promise<number[]> {
    const samples: number[] = [];
    for (const index of range(loneChanges)) {
      await directory.agent.commit({ [`change-${index}.txt`]: `${index}` }, `Change ${index}`);
      samples.push((await timeMs(land)) / 1000 - checkSeconds);
      await directory.agent.pull();
    }
    if ((await directory.landedFiles()).length !== loneChanges) throw new Error(`${directory.path} lacks a change`);
    return samples;
  }

  const ridden = await CheckedDirectory.create(server, '/ridden', checkSeconds, {});
  await server.startRunner(['--jobs', '8']);
  const ours = await extraSeconds(ridden, () => ridden.agent.git('push', '-o', 'wait', 'origin', 'HEAD:refs/for/main'));

  const attested = sizes.attestLoop ? await CheckedDirectory.create(server, '/attested', checkSeconds) : undefined;
  const theirs =
    attested &&
    (await extraSeconds(attested, async () => {
      const { stderr } = await attested.agent.push('refs/for/main');
      await attested.attest(Number(/remote: proposal (\d+)/.exec(stderr)?.[1]));
      await attested.untilDecided();
    }));

  return {
    figures: [
      {
        measure: `what a lone change takes beyond its check of ${checkSeconds} s, from push to landing`,
        measured: `${rounded(Math.max(...ours))} s at worst`,
        against: theirs && `${rounded(median(theirs))} s with attest run`,
        value: median(ours),
        unit: ' s',
        target: ['at most', 1],
      },
    ],
    samples: { ours, theirs },
  };
}

export async function besideLongTrain(sizes: Sizes): Promise<Result> {
  const fixture = await smallMonorepo();
  const [crowded, quiet] = [await startTrunkline(fixture), await startTrunkline(fixture)];
  for (const peer of [crowded, quiet]) await warmUp(peer, sizes);

  // No run ends within this row, so the train keeps its length.
  const ridden = await CheckedDirectory.create(crowded.server, '/ridden', 1500, {});
  await crowded.server.startRunner(['--jobs', '8']);
  const toPropose = range(sizes.waitingProposals).values();
  const proposeRest = async (): Promise<void> => {
    for (const index of toPropose) await ridden.propose(`change-${index}.txt`);
  };
  const boardingMs = await timeMs(() => Promise.all(range(PROPOSERS).map(proposeRest)));
  await until('runs have begun', async () => (await ridden.runs()).some(({ state }) => state === 'running'));

  // Several in a row, so that the planning which a push sets off falls on that server's next push.
  const pair = await LonePair.clone(crowded, quiet, sizes.lonePushes);
  const pushSeveral = (side: 0 | 1) => async (): Promise<number[]> => {
    const samples: number[] = [];
    while (samples.length < PUSHES_IN_A_ROW) samples.push(await pair.pushers[side].pushAlone());
    return samples;
  };
  const turns = await alternate(Math.ceil(sizes.lonePushes / PUSHES_IN_A_ROW), pushSeveral(0), pushSeveral(1));
  const [ours, theirs] = [turns[0].flat(), turns[1].flat()];
  await pair.check();
  const waiting = (await ridden.proposals('blocked')).length;
  if (waiting !== sizes.waitingProposals) throw new Error(`Only ${waiting} proposals were still waiting`);

  const measure = `a lone push while ${rounded(waiting)} proposals wait in a train elsewhere, against none`;
  return { figures: [timeRatio(measure, spread(ours), spread(theirs), 1.2)], samples: { ours, theirs, boardingMs } };
}
