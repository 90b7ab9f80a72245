import { Argument } from 'commander';
import { refusalLines } from '../../../core/refusal';
import { oneLine } from '../../../core/text';
import type { OutcomeDocument, ProposalDocument } from '../../../gateway/api/proposals/document';
import type { PreviewDocument } from '../../../gateway/api/proposals/reading';
import { print, wholeNumber, type ClientFlags } from '../../client/command';
import { EXIT } from '../../exit';

export const proposalId = (): Argument => new Argument('<id>', "the proposal's number").argParser(wholeNumber);

export function missingLines(missing: ProposalDocument['missing']): string[] {
  return missing.flatMap(({ message, hint }) => [`  ${oneLine(message)}`, `      ${hint}`]);
}

/** Prints how a request to land ended, and sets the exit code if it is blocked. */
export function printOutcome(flags: ClientFlags, outcome: OutcomeDocument): void {
  const { id, state, path, landedCommit, missing, notes } = outcome;
  const lines = {
    integrated: [`Proposal ${id} landed on ${path} as ${landedCommit}.`],
    blocked: [`Proposal ${id} is blocked, and lands by itself once it has:`, ...missingLines(missing)],
  }[state as string] ?? [`Proposal ${id} is ${state}. To land it: trunkline integrate ${id}`];
  print(flags, outcome, () => [...lines, ...notes].join('\n'));
  if (state === 'blocked') process.exitCode = EXIT.blocked;
}

export function printPreview(flags: ClientFlags, id: number, preview: PreviewDocument): void {
  const { outcome, tree, missing, refusal, warnings } = preview;
  const lines = {
    lands: [`Proposal ${id} would land, giving the tree ${tree}.`],
    present: [`main already has the head of proposal ${id}.`],
    blocked: [`Proposal ${id} merges cleanly, and still needs:`, ...missingLines(missing)],
    refused: refusal ? refusalLines(refusal) : [],
  }[outcome];
  print(flags, preview, () => [...lines, ...warnings].join('\n'));
  process.exitCode = { lands: EXIT.done, present: EXIT.done, blocked: EXIT.blocked, refused: EXIT.refused }[outcome];
}
