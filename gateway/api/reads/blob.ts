import { z } from 'zod';
import { refusal } from '../../../core/refusal';
import { printable } from '../../../core/text';
import { MissingObjectError, readBody } from '../../../git/object';
import { kindOf } from '../../../git/tree';
import { Problem } from '../../problem';
import { route } from '../route';
import { locate, placeQuery, requireEntry } from './locate';
import { INERT, streamAnswer } from './stream';

/** Up to this size a blob is read whole, which starts no process. */
const SMALL_BYTES = 256 * 1024;

export const blobRoute = route({
  method: 'GET',
  path: '/blob',
  summary: "Download a file, or a symlink's target",
  access: 'read',
  query: z.strictObject({ ...placeQuery, path: placeQuery.path.unwrap() }),
  response: INERT['Content-Type'],
  async handle(call) {
    const { ctx, repo } = call;
    const place = await locate(call);
    const entry = await requireEntry(call, place);
    const kind = kindOf(entry);
    if (kind === 'tree' || kind === 'submodule') {
      const message = `${printable(place.path) || '/'} is a ${kind === 'tree' ? 'directory' : kind}, not a file.`;
      throw new Problem(refusal('NOT_A_FILE', message, 'List a directory with GET /api/v1/tree.'));
    }
    const [info] = await repo.store.info([entry.id]);
    if (!info) throw new MissingObjectError(entry.id, 'blob');
    ctx.set({
      ...INERT,
      ETag: `"${entry.id}"`,
      'Cache-Control': 'private, no-cache',
      'Trunkline-Commit': place.commit,
    });
    if (ctx.fresh) {
      ctx.status = 304;
      return;
    }
    if (info.size <= SMALL_BYTES) return readBody(repo.store, entry.id, 'blob');
    ctx.length = info.size;
    if (ctx.method === 'HEAD') return;
    await streamAnswer(call, ['cat-file', 'blob', entry.id]);
  },
});
