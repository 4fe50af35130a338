import type { IncomingMessage, ServerResponse } from 'node:http';
import type { PoolEvent } from '../base/events.js';
import type { ServiceStats } from '../driver/types.js';
import type { Managed, PoolStats } from '../pool/types.js';
import type { ServiceState } from './states.js';

/** A pool's figures. A cluster adds `nodes`, and a driver its counts of calls. */
export type MonitoredStats = PoolStats & Partial<ServiceStats>;

/** A pool, a cluster or a driver's client. */
export type Monitored = Pick<Managed, 'stats' | 'subscribe' | 'measure' | 'watch'>;

/** A monitor of your own. Whatever its methods throw or reject with harms no call. */
export interface Monitor {
  /** All pools' figures, when something changed, at most once a second. */
  onStats?(stats: MonitoredStats[]): unknown;
  onEvent?(event: PoolEvent): unknown;
  /** Called once, last of all. */
  close?(): unknown;
}

/** Where output goes in place of standard error. A pino logger is one. */
export interface Logger {
  info(fields: object, message: string): unknown;
  warn(fields: object, message: string): unknown;
  error(fields: object, message: string): unknown;
}

export type AlertKind =
  'unreachable' | 'nodeSetAside' | 'callsFailing' | 'timeouts' | 'queueFull' | 'longQueue' | 'deadConnections' | 'leak';

/** Why callers wait, as far as the figures tell. */
export type Diagnosis = 'poolTooSmall' | 'serverSlow' | 'leasesLeaked' | 'cannotConnect';

/** Given once when it fires, and once more when it resolves. */
export interface Alert {
  readonly state: 'firing' | 'resolved';
  readonly kind: AlertKind;
  readonly pool: string;
  readonly node?: string;
  /** The figures: as of now while it is open, and at their worst once it has resolved. */
  readonly message: string;
  /** What to look at. */
  readonly hint: string;
  readonly diagnosis?: Diagnosis;
  /** ISO 8601 times. The trouble may have started a while before the alert fired. */
  readonly startedAt: string;
  readonly firedAt: string;
  readonly resolvedAt?: string;
}

export interface AlertsOptions {
  /** Writes alerts to standard error, or to the logger. Default true. */
  console?: boolean;
  onAlert?: (alert: Alert) => unknown;
  /** A URL that is sent each alert as JSON. It appears in no output. */
  webhook?: string;
  /** The span over which failures are counted. Default 30,000. */
  windowMs?: number;
  /** Failed calls within the window, if they are also `failedCallRatio` of all. Default 5. */
  failedCalls?: number;
  /** Default 0.05. */
  failedCallRatio?: number;
  /** Callers timed out within the window. Default 1. */
  timeouts?: number;
  /** Dead connections within the window. Default 5. */
  deadConnections?: number;
  /** A queue is long when clearing it would take this long. Default 100. */
  queueWaitMs?: number;
  /** How long it must stay so. Default 10,000. */
  queueForMs?: number;
}

export interface HttpOptions {
  /** Default 9464; 0 takes any free port. */
  port?: number;
  /** Default `127.0.0.1`. */
  host?: string;
  /** False opens no port, for mounting `handler` in a server of your own. */
  listen?: boolean;
  /** The path that the routes lie under. Default `/`. */
  basePath?: string;
  /** Host names to accept on loopback beside `localhost`, for a proxy in front. */
  allowedHosts?: readonly string[];
}

export interface PrometheusOptions {
  /** A prom-client `Registry`. Default: its global one. */
  registry?: { registerMetric(metric: never): void };
}

export interface OpenTelemetryOptions {
  /** Default true. */
  metrics?: boolean;
  /** Default true. */
  spans?: boolean;
  /** Default: the global one. */
  meterProvider?: { getMeter(name: string): unknown };
  /** Default: the global one. */
  tracerProvider?: { getTracer(name: string): unknown };
}

/** A built-in monitor's name, the path of a module, a built-in monitor with options, or your own object. */
export type MonitorChoice =
  | 'none'
  | 'console'
  | 'alerts'
  | 'http'
  | 'prometheus'
  | 'opentelemetry'
  | (string & {})
  | { type: 'console' }
  | ({ type: 'alerts' } & AlertsOptions)
  | ({ type: 'http' } & HttpOptions)
  | ({ type: 'prometheus' } & PrometheusOptions)
  | ({ type: 'opentelemetry' } & OpenTelemetryOptions)
  | Monitor;

export type Monitors = MonitorChoice | readonly MonitorChoice[];

export type { ServiceState };

/** How a service is doing, and why. */
export interface ServiceStatus {
  state: ServiceState;
  reason: string;
}

export interface ServiceHealth extends ServiceStatus {
  name: string;
  /** False while all its pools are down, and once it is closed. */
  healthy: boolean;
  /** It does not count toward the whole. */
  lazy: boolean;
  nodes?: { node: string; healthy: boolean; setAside: boolean }[];
}

/** What `/health` answers. */
export interface Health {
  healthy: boolean;
  /** Nothing is healthy while the services start or close. */
  phase: 'starting' | 'running' | 'closing';
  services: ServiceHealth[];
}

/** Monitors at work. */
export interface Monitoring extends AsyncDisposable {
  /** The live page's address, if an `http` monitor listens. */
  readonly url: string | undefined;
  /** Serves the `http` monitor's routes in a server of your own. Other paths go to `next`, or get 404. */
  readonly handler: (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;
  health(): Health;
  /** The alerts that are open, while `alerts` or `http` is on. */
  alerts(): Alert[];
  /** Closes the monitors, and leaves the pools open. */
  close(): Promise<void>;
}
