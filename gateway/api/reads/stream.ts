import { pipeGit } from '../../../git/pipe';
import type { Call } from '../route';

/** Anyone who can push chooses the bytes, so no browser may show them, run them or embed them in another site. */
export const INERT = {
  'Content-Type': 'application/octet-stream',
  'Content-Disposition': 'attachment',
  'Content-Security-Policy': "default-src 'none'; sandbox",
  'Cross-Origin-Resource-Policy': 'same-origin',
};

/** Answers with what git prints, however much that is. */
export async function streamAnswer({ ctx, repo }: Call<unknown, unknown, unknown>, args: string[]): Promise<void> {
  ctx.respond = false;
  try {
    await pipeGit(repo.store, args, ctx.res);
  } catch (error) {
    // Only a broken connection tells the client that the rest will never come.
    if (!ctx.res.destroyed) repo.log.error({ err: error, args }, 'an answer could not be read');
    ctx.res.destroy();
  }
  ctx.res.end();
}
