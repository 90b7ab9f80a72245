import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { CLEAN_ENV, Clone, run, scratch } from '../support';

/** Another Git host: `git http-backend` on loopback, with a password. */
export class OtherHost {
  readonly secret = 'password-of-the-other-host';
  readonly home = scratch('host');
  port = 0;
  private readonly server = createServer((request, response) => void this.answer(request, response));

  async create(name: string) {
    await run('git', ['init', '--bare', '--initial-branch=main', join(this.home, name)]);
    return `http://127.0.0.1:${this.port}/${name}`;
  }

  async refs(name: string) {
    const lines = await new Clone(join(this.home, name)).lines('for-each-ref', '--format=%(refname) %(objectname)');
    return Object.fromEntries(lines.map((line) => line.split(' ')));
  }

  async up() {
    await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
  }

  async down() {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private async answer(request: IncomingMessage, response: ServerResponse) {
    if (request.headers.authorization !== `Basic ${btoa(`git:${this.secret}`)}`)
      return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
    const { pathname, search } = new URL(request.url, 'http://127.0.0.1');
    const env = {
      ...CLEAN_ENV,
      GIT_PROJECT_ROOT: this.home,
      GIT_HTTP_EXPORT_ALL: '1',
      REMOTE_USER: 'git',
      REQUEST_METHOD: request.method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
    };
    const { stdin, stdout } = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
    request.pipe(stdin.on('error', () => {}));
    const output = await buffer(stdout);
    const end = output.indexOf('\r\n\r\n');
    const headers = [...output.toString('latin1', 0, end).matchAll(/^(.*?): (.*)$/gm)].map((match) => match.slice(1));
    const { Status = '200', ...rest } = Object.fromEntries(headers);
    response.writeHead(parseInt(Status), rest).end(output.subarray(end + 4));
  }
}
