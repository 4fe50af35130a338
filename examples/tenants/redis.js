import { createClient } from 'redis';

export default ({ url }) => ({
  create: ({ evict }) =>
    createClient({ url, socket: { reconnectStrategy: false } })
      .on('error', evict)
      .connect(),
  validate: (client) => client.ping(),
  // A command that fails leaves the connection sound.
  reset: () => {},
  destroy: (client) => client.isOpen && client.destroy(),
});
