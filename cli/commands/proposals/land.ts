import type { Command } from 'commander';
import type { Answer } from '../../../client';
import { placeOf } from '../../../core/branches';
import { ROOT, type RepoPath } from '../../../core/paths';
import { EXIT } from '../../../core/refusal-codes';
import { oneLine } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import { clientCommand, connect, print, wholeNumber, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { exitCodeOfPush, gitUrl, pushTo } from '../../client/git';
import { addProposalCommand, missingLines, proposalId } from './proposal';

interface LandFlags extends ClientFlags {
  draft?: true;
  wait?: true;
  fence?: number;
  idempotencyKey?: string;
}

interface ProposeFlags extends LandFlags {
  stack?: true;
  new?: true;
  keepDraft?: true;
  to: string;
  topic?: string;
  proposal?: number;
}

function withLandOptions(command: Command): Command {
  return command
    .option('--wait', 'wait through a block, until it lands or is refused')
    .option('--fence <token>', 'the fencing token of an exclusive lease', wholeNumber);
}

export function addProposalCommands(program: Command): void {
  withLandOptions(
    clientCommand(program, 'propose [commit]', "offer this clone's HEAD to main, and let the server merge it"),
  )
    .option('--to <branch>', 'main, or a protected branch', 'main')
    .option('--draft', 'publish it, and do not land it')
    .option('--keep-draft', 'the same, and keep it a draft through later pushes')
    .option('--stack', 'make each commit a proposal of its own')
    .option('--new', 'open a proposal, even if this looks like an amend of another')
    .option('--topic <name>', 'a later push with the same topic updates this proposal')
    .option('--proposal <id>', 'the proposal to update, where the server cannot tell', wholeNumber)
    .addHelpText('after', examples('propose', 'propose --draft --topic retry-logic'))
    .action((commit: string | undefined, flags: ProposeFlags) => propose(commit ?? 'HEAD', flags));

  withLandOptions(clientCommand(program, 'integrate', 'land a proposal, if policy allows'))
    .addArgument(proposalId())
    .option('--head <commit>', 'refuse if the proposal is at another commit')
    .option('--override <reason>', 'in an emergency, land it without what it lacks; takes an admin, and is audited')
    .option('--idempotency-key <key>', 'a repeat with this key gets the recorded result')
    .addHelpText('after', examples('integrate 12 --wait'))
    .action(async (id: number, flags: LandFlags & { head?: string; override?: string }) => {
      const { head, fence, wait, override, idempotencyKey } = flags;
      const request = { params: { id }, body: { head, fence, wait, override }, idempotencyKey };
      printOutcome(flags, await connect(flags).call('POST /proposals/:id/integrate', request));
    });
  addProposalCommand(program);
}

export function addRevertCommand(op: Command): void {
  withLandOptions(clientCommand(op, 'revert <id>', 'propose undoing all that an operation landed'))
    .option('--draft', 'publish the revert, and do not land it')
    .option('--idempotency-key <key>', 'a repeat with this key gets the recorded result')
    .addHelpText('after', examples('op revert 3f9c2a71d04be8c65a10'))
    .action(async (id: string, flags: LandFlags) => {
      const { draft, fence, wait, idempotencyKey } = flags;
      const request = { params: { id }, body: { draft, fence, wait }, idempotencyKey };
      printOutcome(flags, await connect(flags).call('POST /operations/:id/revert', request));
    });
}

export function addBackportCommand(op: Command): void {
  withLandOptions(clientCommand(op, 'backport <id>', "propose a landing's change to a protected branch"))
    .requiredOption('--to <branch>', 'the protected branch')
    .option('--path <path>', "the branch's directory (default: the nearest at or above the landing's)")
    .option('--draft', 'publish the backport, and do not land it')
    .option('--idempotency-key <key>', 'a repeat with this key gets the recorded result')
    .addHelpText('after', examples('op backport 3f9c2a71d04be8c65a10 --to release/1.0'))
    .action(async (id: string, flags: LandFlags & { to: string; path?: string }) => {
      const { to, path, draft, fence, wait, idempotencyKey } = flags;
      const request = { params: { id }, body: { to, path, draft, fence, wait }, idempotencyKey };
      printOutcome(flags, await connect(flags).call('POST /operations/:id/backport', request));
    });
}

/** Git has already shown the server's messages, so this prints nothing more except with --json. */
async function propose(commit: string, flags: ProposeFlags): Promise<void> {
  const api = connect(flags);
  const server = api.location;
  if (server.clonePath === undefined) throw new UserError(`Run this in a clone of a directory from ${server.url}.`);
  const { wait, fence, proposal, topic, stack } = flags;
  const draft = flags.keepDraft ? 'keep' : flags.draft;
  const options = Object.entries({ draft, wait, fence, proposal, stack, new: flags.new }).flatMap(([name, value]) =>
    value === undefined ? [] : value === true ? name : `${name}=${value}`,
  );
  const refspec = `${commit}^{commit}:refs/for/${flags.to}${topic === undefined ? '' : `/${topic}`}`;
  const url = gitUrl(server, (server.clonePath || ROOT) as RepoPath);
  const { ok, code, stderr, operationIds } = await pushTo(url, refspec, options, { server });
  const [, id] = /^remote: proposal (\d+)/m.exec(stderr) ?? [];
  const document = id ? await api.call('GET /proposals/:id', { params: { id: Number(id) } }) : undefined;
  if (flags.json) print(flags, { ...document, operationIds, code }, String);
  if (!ok) process.exitCode = exitCodeOfPush(code);
  else if (!draft && document?.state !== 'integrated') process.exitCode = EXIT.blocked;
}

/** Prints how a request to land ended, and sets the exit code if it is blocked. */
function printOutcome(flags: ClientFlags, outcome: Answer<'POST /commits'>): void {
  const { id, state, path, landedCommit, missing, notes } = outcome;
  const lines = {
    integrated: [`Proposal ${id} landed on ${placeOf(path, outcome.branch)} as ${landedCommit}.`],
    blocked: [`Proposal ${id} is blocked, and lands by itself once it has:`, ...missingLines(missing)],
  }[state as string] ?? [`Proposal ${id} is ${state}. To land it: trunkline integrate ${id}`];
  const waived = outcome.override?.waived.map((message) => `warning: it landed without ${oneLine(message)}`) ?? [];
  print(flags, outcome, () => [...lines, ...waived, ...notes].join('\n'));
  if (state === 'blocked') process.exitCode = EXIT.blocked;
}
