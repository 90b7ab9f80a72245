import type { Command } from 'commander';
import { ROOT, type RepoPath } from '../../../core/paths';
import { PROPOSAL_REF } from '../../../core/proposals/rules';
import { UserError } from '../../../core/user-error';
import type { OutcomeDocument, ProposalDocument } from '../../../gateway/api/proposals/document';
import { clientCommand, connect, print, wholeNumber, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { gitUrl, pushTo } from '../../client/git';
import { EXIT, exitCodeOfPush } from '../../exit';
import { printOutcome, proposalId } from './describe';

interface LandFlags extends ClientFlags {
  draft?: true;
  wait?: true;
  fence?: number;
  idempotencyKey?: string;
}

interface ProposeFlags extends LandFlags {
  topic?: string;
  proposal?: number;
}

function withLandOptions(command: Command): Command {
  return command
    .option('--wait', 'wait through a block, until it lands or is refused')
    .option('--fence <token>', 'the fencing token of an exclusive lease', wholeNumber);
}

export function addLandingCommands(program: Command): void {
  withLandOptions(
    clientCommand(program, 'propose [commit]', "offer this clone's HEAD to main, and let the server merge it"),
  )
    .option('--draft', 'publish it, and do not land it')
    .option('--topic <name>', 'a later push with the same topic updates this proposal')
    .option('--proposal <id>', 'the proposal to update, as after an amend', wholeNumber)
    .addHelpText('after', examples('propose', 'propose --draft --topic retry-logic'))
    .action((commit: string | undefined, flags: ProposeFlags) => propose(commit ?? 'HEAD', flags));

  withLandOptions(clientCommand(program, 'integrate', 'land a proposal, if policy allows'))
    .addArgument(proposalId())
    .option('--head <commit>', 'refuse if the proposal is at another commit')
    .option('--idempotency-key <key>', 'a repeat with this key gets the recorded result')
    .addHelpText('after', examples('integrate 12 --wait'))
    .action(async (id: number, flags: LandFlags & { head?: string }) => {
      const { head, fence, wait, idempotencyKey } = flags;
      const body = { head, fence, wait };
      printOutcome(
        flags,
        await connect(flags).post<OutcomeDocument>(`/proposals/${id}/integrate`, body, idempotencyKey),
      );
    });
}

export function addRevertCommand(op: Command): void {
  withLandOptions(clientCommand(op, 'revert <id>', 'propose undoing all that an operation landed'))
    .option('--draft', 'publish the revert, and do not land it')
    .option('--idempotency-key <key>', 'a repeat with this key gets the recorded result')
    .addHelpText('after', examples('op revert 3f9c2a71d04be8c65a10'))
    .action(async (id: string, flags: LandFlags) => {
      const { draft, fence, wait, idempotencyKey } = flags;
      const path = `/operations/${encodeURIComponent(id)}/revert`;
      printOutcome(flags, await connect(flags).post<OutcomeDocument>(path, { draft, fence, wait }, idempotencyKey));
    });
}

/** Git shows the server's own words, so people get nothing further here. */
async function propose(commit: string, flags: ProposeFlags): Promise<void> {
  const api = connect(flags);
  const server = api.location;
  if (server.clonePath === undefined) throw new UserError(`Run this in a clone of a directory from ${server.url}.`);
  const { draft, wait, fence, proposal, topic } = flags;
  const options = Object.entries({ draft, wait, fence, proposal }).flatMap(([name, value]) =>
    value === undefined ? [] : value === true ? name : `${name}=${value}`,
  );
  const refspec = `${commit}^{commit}:${PROPOSAL_REF}${topic === undefined ? '' : `/${topic}`}`;
  const url = gitUrl(server, (server.clonePath || ROOT) as RepoPath);
  const { ok, code, stderr, operationIds } = await pushTo(url, refspec, options, { server });
  const [, id] = /^remote: proposal (\d+)/m.exec(stderr) ?? [];
  const document = id ? await api.get<ProposalDocument>(`/proposals/${id}`) : undefined;
  if (flags.json) print(flags, { ...document, operationIds, code }, String);
  if (!ok) process.exitCode = exitCodeOfPush(code);
  else if (!draft && document?.state !== 'integrated') process.exitCode = EXIT.blocked;
}
