import { RefusedError, type TrunklineError } from '../client';
import type { ProblemDocument } from '../core/api/contract';
import type { Told } from './tool';

const LOOK = 'Look with list_files or search. Paths start at the root, as in /services/api/main.ts.';

/** The server's hints name git commands and routes. These name tools instead. */
export const NEXT_STEPS: Partial<Record<TrunklineError['code'], string>> = {
  CHECK_FAILED: 'Read the files with read_file, then mend them with propose. In both, give proposal: its number.',
  CONFLICT:
    'Main has changed the same lines. See your change with diff, and read the files from main. Then make all of it again with propose, giving this proposal, the new base and replace: true.',
  HEAD_CHANGED:
    'Read again, giving the proposal, and use the commit that the answer names. Or, to start it again from main, add replace: true.',
  INVALID_FILE: LOOK,
  INVALID_REQUEST: 'Mend the argument, and call again.',
  LEASE_HELD: 'Work elsewhere until that lease ends.',
  NOT_A_DIRECTORY: 'Read it with read_file.',
  NOT_A_FILE: 'List it with list_files.',
  NOT_FOUND: 'Check the number: list_proposals has those of proposals, and get_proposal those of threads.',
  NOT_TEXT: 'These tools read only text.',
  OUT_OF_SCOPE: 'Keep to those paths: give one of them, or a path below it.',
  PROPOSAL_ENDED: 'To change more, read from main, and call propose with no proposal.',
  UNKNOWN_REVISION: 'Give all 40 digits of a commit, or a tag. To read main, give neither.',
  UNKNOWN_BASE: 'Read the files again, and give the commit that the answer names as base.',
};

export function proposalIn(error: TrunklineError): number | undefined {
  return error instanceof RefusedError ? (error.document as Partial<ProblemDocument>).proposalId : undefined;
}

export function tellRefusal(error: TrunklineError): Told {
  const { code } = error;
  const message = error instanceof RefusedError ? error.refusal.message : error.message;
  const proposal = proposalIn(error);
  const isAboutPath = code === 'NOT_FOUND' && message.includes(' /');
  const next = isAboutPath ? LOOK : (NEXT_STEPS[code] ?? error.hint);
  const about = proposal ? ` (proposal ${proposal})` : '';
  return { text: `${code}${about}: ${message}\nNext: ${next}`, facts: { code, message, proposal, next } };
}
