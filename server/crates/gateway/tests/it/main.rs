//! The real gateway on both databases, with its clock, chain and sellers in memory.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, clippy::panic)]

/// Declares tests that each run once on SQLite and once on PostgreSQL.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        on_both_databases!(@each sqlite Sqlite $($test)+);
        on_both_databases!(@each postgres Postgres $($test)+);
    };
    (@each $module:ident $engine:ident $($test:ident)+) => {
        mod $module {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                super::$test(crate::world::World::new(crate::world::Engine::$engine).await).await;
            }
        )+}
    };
}

mod approvals;
mod charts;
mod crashes;
mod guardrails;
mod limits;
mod outbound;
mod restoring;
mod retries;
mod routing;
mod selling;
mod settlement;
mod simulation;
mod sweeping;
mod transfers;
mod world;
