import { authFailed, type Mechanism } from './mechanism.js';

/** SASL PLAIN (RFC 4616): one message, with an empty authorization identity. */
export function plain(username: string, password: string): Mechanism {
  return {
    name: 'PLAIN',
    initialResponse: Buffer.from(`\0${username}\0${password}`),
    complete: true,
    advice: 'check auth.username and auth.password',
    respond() {
      throw authFailed('the server sent a challenge, which SASL PLAIN does not have');
    },
    dispose() {},
  };
}
