//! What the core is known to get wrong.
//!
//! Each defect has a scenario in `fleets.rs`, which must fail while the defect is listed and pass
//! once it is not. In the seeds, a listed defect widens the one excuse that names it.

/// When one is mended, delete its line.
pub const EXPECTED: &[Defect] = &[
    Defect::UpdatesContend,
    Defect::StricterProcessStarves,
    Defect::OutageSpendingIsLost,
    Defect::CancelledOperationIsIgnored,
    Defect::FlushedSpendingIsLost,
    Defect::LeaseLapsesInFlight,
    Defect::LapsedLeaseIsUsed,
    Defect::SuspensionCountsAsWaiting,
    Defect::QueriesCountAsOnePoint,
    Defect::TokensOfAnIdentityCountApart,
    Defect::SpentQuotaIsEvicted,
    Defect::NewTokenUsesTheOldLease,
    Defect::LostAnswersAreNotCounted,
    Defect::ServerErrorsAreNotCounted,
    Defect::QuickAnswersAreNeverCounted,
    Defect::UntimedRequestsGoAllAtOnce,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// Every request and every poll updates one record, so at a distance the updates queue up and
    /// time out.
    UpdatesContend,
    /// Processes with laxer limits take all the room that a stricter one waits for.
    StricterProcessStarves,
    /// On rejoining, the larger of two counts is kept, where their sum is due.
    OutageSpendingIsLost,
    /// Once a call is cancelled, its process never hears how its store operation went. So it misses
    /// that the store is back, or lacks that call's answer in an outage.
    CancelledOperationIsIgnored,
    /// After a flush, only the first process to come back restores what it knew.
    FlushedSpendingIsLost,
    /// Nothing renews the lease of a request that is waiting for its answer.
    LeaseLapsesInFlight,
    /// A process that was held up after it got a lease sends without looking at the time.
    LapsedLeaseIsUsed,
    /// Until a sleeping call is woken, its run counts even the time past the limit's end as waited.
    SuspensionCountsAsWaiting,
    /// A query in flight counts as one point of its quota, whatever earlier ones cost.
    QueriesCountAsOnePoint,
    /// Each token has quotas of its own, even under one identity.
    TokensOfAnIdentityCountApart,
    /// Beyond 32 quotas, the one that was used longest ago is forgotten, even if it is spent.
    SpentQuotaIsEvicted,
    /// A token that changes during a wait is sent on a lease that was granted for the old one's quota.
    NewTokenUsesTheOldLease,
    /// A request with no answer is taken off a quota only if an answer has shown it since its reset.
    LostAnswersAreNotCounted,
    /// A 5xx with no quota headers is taken off no quota, though GitHub may have charged for it.
    ServerErrorsAreNotCounted,
    /// Quick answers count for no server time, even after GitHub has objected.
    QuickAnswersAreNeverCounted,
    /// Requests to an endpoint count for no server time until the first is answered.
    UntimedRequestsGoAllAtOnce,
}
