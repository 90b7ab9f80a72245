import type { Requester } from '../../core/access';
import { plainText } from '../../core/text';
import { transaction } from '../../db/pool';
import { appendLog, findLogPieces, findRun, lockRun, logTopic } from '../../db/trains/runs';
import type { Monorepo } from '../monorepo';
import { holdsTry, poll } from './runs';

/** For one try. A runner sends the first MiB and the last 256 KiB, so only a faulty one reaches this. */
const MOST_LOG_BYTES = 1.5 * 2 ** 20;
/** What is kept beside the run, for its refusal to quote. */
const TAIL_LENGTH = 4000;

/** Adds the next part of a try's log. Gives false if the try is no longer this runner's. */
export function addToLog(
  { db, notifier }: Monorepo,
  runner: Requester,
  id: number,
  sent: { try: number; part: number; text: string },
): Promise<boolean> {
  return transaction(db, async (tx) => {
    const run = await lockRun(tx, id);
    if (!run || !holdsTry(run, runner, sent.try)) return false;
    const room = MOST_LOG_BYTES - (run.logBytes - run.logStart);
    if (sent.part < run.logParts || room <= 0) return true;
    const text = plainText(sent.text.slice(0, room));
    const heading = run.logParts === 0 && run.logBytes > 0 ? `\n--- try ${run.try} ---\n` : '';
    const bytes = Buffer.from(heading + text).subarray(0, room);
    await Promise.all([
      appendLog(tx, id, bytes, sent.part + 1, (run.logTail + text).slice(-TAIL_LENGTH)),
      notifier.tellAll(tx, [logTopic(id)]),
    ]);
    return true;
  });
}

/** A log from an offset. Given `following`, it goes on until the run has ended or that signal fires. */
export async function* readLog(
  repo: Monorepo,
  id: number,
  offset: number,
  following?: AbortSignal,
): AsyncGenerator<Buffer> {
  const look = async (): Promise<Awaited<ReturnType<typeof findLogPieces>> | undefined> => {
    // The state is read first, so that no piece can come after it is seen to have ended.
    const isLive = following && (await findRun(repo.db, id))?.finishedAt === null;
    const pieces = await findLogPieces(repo.db, id, offset);
    return pieces.length > 0 || !isLive ? pieces : undefined;
  };
  for (;;) {
    const pieces = await (following
      ? poll(repo, logTopic(id), { waitSeconds: Infinity, signal: following }, look)
      : look());
    const last = pieces?.at(-1);
    if (!pieces || !last) return;
    yield Buffer.concat(pieces.map(({ upto, bytes }) => bytes.subarray(Math.max(0, offset - (upto - bytes.length)))));
    offset = last.upto;
  }
}
