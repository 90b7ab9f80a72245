// The baseline's HTTP server. It is a process of its own that loads nothing else, so that starting git costs it little.
import { spawn } from 'node:child_process';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';

const AUTHORIZATION = `Basic ${btoa(process.env.CREDENTIALS ?? '')}`;

function runBackend(request: IncomingMessage, response: ServerResponse): void {
  const { pathname, search } = new URL(request.url ?? '', 'http://localhost');
  const env = {
    ...process.env,
    GIT_HTTP_EXPORT_ALL: '1',
    REMOTE_USER: 'agent',
    REQUEST_METHOD: request.method,
    PATH_INFO: pathname,
    QUERY_STRING: search.slice(1),
    CONTENT_TYPE: request.headers['content-type'],
    CONTENT_LENGTH: request.headers['content-length'],
    HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    HTTP_GIT_PROTOCOL: request.headers['git-protocol']?.toString(),
  };
  const { stdin, stdout } = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'inherit'] });
  request.pipe(stdin.on('error', () => undefined));

  let head = Buffer.alloc(0);
  stdout.on('end', () => response.end());
  stdout.on('data', function readHead(chunk: Buffer) {
    head = Buffer.concat([head, chunk]);
    const end = head.indexOf('\r\n\r\n');
    if (end < 0) return;
    for (const [, name = '', value = ''] of head.toString('latin1', 0, end).matchAll(/^(.*?): (.*)$/gm)) {
      if (name === 'Status') response.statusCode = parseInt(value);
      else response.setHeader(name, value);
    }
    response.write(head.subarray(end + 4));
    stdout.off('data', readHead).pipe(response, { end: false });
  });
}

const server = createServer((request, response) => {
  if (request.headers.authorization === AUTHORIZATION) runBackend(request, response);
  else response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
});
server.keepAliveTimeout = 120_000;
server.listen(0, '127.0.0.1', () => console.log(`port ${(server.address() as AddressInfo).port}`));
