import { loadSettings } from '../../runtime/settings';

const hook = { name: 'ci', url: 'https://ci.example.com/hook', secret: '${env:GOOD_SECRET}' };
beforeAll(() => Object.assign(process.env, { GOOD_SECRET: 'whsec_c2VjcmV0LXNlY3JldA==', BAD_SECRET: 'hunter2!' }));

test.each([
  [[{ ...hook, secret: 'whsec_hunter2' }], /webhooks\.0\.secret: takes \$\{file:PATH\}/],
  [[{ ...hook, secret: '${env:BAD_SECRET}' }], /webhooks\.0\.secret: must hold whsec_/],
  [[{ ...hook, url: 'ci.example.com' }], /webhooks\.0\.url: takes an http/],
  [[{ ...hook, url: '${env:BAD_SECRET}' }], /webhooks\.0\.url: takes an http/],
  [[{ ...hook, url: '${env:UNSET_URL}' }], /webhooks\.0\.url: UNSET_URL is empty or not set/],
  [[{ ...hook, types: ['push'] }], /webhooks\.0\.types\.0: takes a type such as repo\.push/],
  [[hook, hook], /two webhooks have the same name/],
])('wrong webhooks stop the start, and no secret is quoted: %j', (webhooks, message) => {
  const load = () => loadSettings({ webhooks }, undefined, {});
  expect(load).toThrow(message);
  expect(load).not.toThrow(/hunter2/);
});
