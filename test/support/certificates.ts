import { join } from 'node:path';
import { run, scratch } from './basics';

/** A directory of certificates, each a NAME.pem with its NAME.key. */
export function certificates() {
  const directory = scratch('tls');
  const file = (name: string) => join(directory, name);

  /** With no signer, it is an authority. */
  async function certify(name: string, signer?: string, altName?: string) {
    const args = ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'];
    args.push('-keyout', file(`${name}.key`), '-out', file(`${name}.pem`), '-subj', `/CN=${name}`);
    if (signer) args.push('-CA', file(`${signer}.pem`), '-CAkey', file(`${signer}.key`));
    if (signer) args.push('-addext', 'basicConstraints=CA:FALSE');
    if (altName) args.push('-addext', `subjectAltName=${altName}`);
    const made = await run('openssl', args);
    if (!made.ok) throw new Error(made.stderr);
  }
  return { file, certify };
}
