import { read } from '../proposals/support';
import { useServer } from '../support';
import { checked, offerAll, TOKENS } from './support';

const server = useServer({ tokens: TOKENS });

test('riders merge by the attributes above their directory, and land as they were tested', async () => {
  await server.seed('/above', { '.gitattributes': 'list merge=union\n' });
  const runner = await checked(server, '/above/app', { batch: 4 }, { files: { list: 'a\n' } });
  const ids = await offerAll(server, '/above/app', { list: 'a\none\n' }, { list: 'a\ntwo\n' });

  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated']);
  expect(await read(server, '/above/app/list')).toBe('a\none\ntwo\n');
});
