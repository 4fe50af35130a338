/** The states of a service, worst first. */
export const STATES = ['down', 'failing', 'degraded', 'starting', 'closed', 'well'] as const;

export type ServiceState = (typeof STATES)[number];
