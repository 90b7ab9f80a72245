import { InvalidArgumentError, type Command } from 'commander';
import type { Body } from '../../client';
import { clientCommand, collect, connect, print, type ClientFlags } from '../client/command';
import { briefTime, examples, table } from '../client/format';

const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

interface CreateFlags extends ClientFlags {
  kind?: Body<'POST /tokens'>['kind'];
  path?: string[];
  role?: Body<'POST /tokens'>['roles'];
  ttl?: number;
}

export function addTokenCommands(program: Command): void {
  const sample = 'token create docs-agent --kind agent --path /docs --ttl 12h';
  const token = program
    .command('token')
    .description('mint, list and revoke tokens')
    .addHelpText('after', examples(sample, 'token revoke docs-agent'));

  clientCommand(token, 'create <name>', 'mint a token, and print its secret this once')
    .alias('mint')
    .option('--kind <kind>', 'user, agent or service (default: user)')
    .option('--path <path>', 'where it may write; repeat it for more (default: wherever you may)', collect)
    .option('--role <role>', 'push, review, worktree or admin; repeat it for more (default: push)', collect)
    .option('--ttl <time>', 'how long it lasts, such as 90s, 30m, 12h or 7d (default: 30d)', parseTtl)
    .addHelpText('after', examples(sample))
    .action(create);
  clientCommand(token, 'list', 'list every token there has been, with no secret')
    .addHelpText('after', examples('token list'))
    .action(list);
  clientCommand(token, 'revoke <name>', 'revoke a minted token, so that even what it has queued does not land')
    .addHelpText('after', examples('token revoke docs-agent'))
    .action(async (name: string, flags: ClientFlags) => {
      const revoked = await connect(flags).call('DELETE /tokens/:name', { params: { name } });
      print(flags, revoked, () => `Revoked ${revoked.name}.`);
    });
}

function parseTtl(text: string): number {
  const [, count, unit = 's'] = /^(\d{1,9})([smhd])?$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('It takes a time such as 90s, 30m, 12h or 7d.');
  return Number(count) * (SECONDS_IN[unit] ?? 1);
}

/** Only the secret goes to standard output, so that a script can capture it. */
async function create(name: string, flags: CreateFlags): Promise<void> {
  const body = { name, kind: flags.kind, paths: flags.path, roles: flags.role, ttlSeconds: flags.ttl };
  const minted = await connect(flags).call('POST /tokens', { body });
  if (!flags.json)
    console.error(`Token ${name} lasts until ${briefTime(minted.expiresAt)}. Its secret is shown only now:`);
  print(flags, minted, ({ secret }) => secret);
}

async function list(flags: ClientFlags): Promise<void> {
  const items = await connect(flags).all('GET /tokens');
  const listing = table(items, {
    name: ({ name }) => name,
    state: ({ state }) => state,
    kind: ({ kind }) => kind,
    roles: ({ roles }) => roles.join(',') || undefined,
    source: ({ source }) => source,
    expires: ({ expiresAt }) => briefTime(expiresAt),
    paths: ({ paths }) => paths.join(','),
  });
  print(flags, { items, next: null }, () => listing);
}
