// @ts-check
// The shape of the page's data. Only the type checker reads this file.
// `now`, `at` and `reset_at` are Unix seconds on the store's clock, which may not be the browser's.

/**
 * @typedef {object} Report
 * @property {string} api
 * @property {string | null} identity
 * @property {string} store
 * @property {boolean} store_in_reach
 * @property {number} now
 * @property {number} since_seconds
 * @property {number} step_seconds
 * @property {Counts & {outside: number}} totals
 * @property {Step[]} series
 * @property {Budget[]} history
 * @property {{caller: Row[], endpoint: Row[], repository?: Row[]}} by
 * @property {Wait[]} waiting
 * @property {{seconds: number} | null} pause
 * @property {number} in_flight
 * @property {{used: number, limit: number}} writes
 * @property {{used: number, limit: number}} notifying_writes
 * @property {Ceiling[]} learnt_ceilings
 * @property {{entries: number, bytes: number, limit: number} | null} cache
 * @property {Identity[]} [pool] Only a team's relay has one.
 */

/** @typedef {{requests: number, spent: number, saved: number, waited_seconds: number, refusals: number}} Counts */
/** @typedef {Counts & {at: number, outside: number}} Step */
/** @typedef {Partial<Counts> & {name: string, spent: number, outside?: boolean}} Row */
/** @typedef {{counts: string, allowed: number, per_seconds: number}} Ceiling */

/**
 * @typedef {object} Budget
 * @property {string | null} identity
 * @property {string} credential
 * @property {string} resource
 * @property {number} limit
 * @property {number} remaining
 * @property {number | null} reset_seconds
 * @property {number} rate_per_hour
 * @property {number | null} runs_out_seconds
 * @property {{at: number, remaining: number, limit: number, reset_at: number}[]} points The lowest reading of each step that has one.
 */

/**
 * @typedef {object} Wait
 * @property {string | null} identity
 * @property {string | null} endpoint
 * @property {boolean} write
 * @property {string} priority
 * @property {string} kind
 * @property {string} reason
 * @property {number | null} seconds
 */

/**
 * @typedef {object} Identity
 * @property {string} name
 * @property {boolean} alive
 * @property {number | null} remaining
 * @property {number | null} limit
 * @property {number | null} resets_in_seconds
 * @property {number} paused_seconds
 * @property {Ceiling[]} learnt_ceilings
 */

/**
 * All that the page is drawn from.
 * @typedef {object} View
 * @property {Report} report
 * @property {number} age Whole seconds since the report came.
 * @property {{chart: string, step: number} | null} cursor
 * @property {Set<string>} expanded The lists that are shown in full.
 */

export {};
