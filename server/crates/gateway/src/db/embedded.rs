//! Connections to SQLite. Each has a thread of its own, and a trip there costs more than a small query.
//!
//! sqlx's pool makes one more trip for each connection that it takes back, and its transactions one each to
//! begin and to commit. Here those two are plain statements, which travel with others.

use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::ACQUIRE_TIMEOUT;

pub(super) struct Connections {
    options: SqliteConnectOptions,
    size: u32,
    permits: Arc<Semaphore>,
    /// The one used last goes out first, while its caches are warm.
    idle: Mutex<Vec<SqliteConnection>>,
}

/// Goes back when dropped, after a rollback if it needs one.
pub(super) struct Loan {
    lent: Option<(SqliteConnection, OwnedSemaphorePermit)>,
    lender: Arc<Connections>,
    is_in_transaction: bool,
}

impl Connections {
    pub fn new(options: SqliteConnectOptions, size: u32) -> Arc<Self> {
        Arc::new(Self {
            options,
            size,
            permits: Semaphore::new(size as usize).into(),
            idle: Mutex::default(),
        })
    }

    pub async fn lend(self: &Arc<Self>) -> sqlx::Result<Loan> {
        let permit = tokio::time::timeout(ACQUIRE_TIMEOUT, self.permits.clone().acquire_owned())
            .await
            .map_err(|_| sqlx::Error::PoolTimedOut)?
            .map_err(|_| sqlx::Error::PoolClosed)?;
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => Box::pin(SqliteConnection::connect_with(&self.options)).await?,
        };
        Ok(Loan { lent: Some((connection, permit)), lender: self.clone(), is_in_transaction: false })
    }

    /// Waits for those that are lent.
    pub async fn close(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for connection in idle {
            drop(connection.close().await);
        }
    }
}

impl Loan {
    /// Whatever is sent on it may begin a transaction, or fail to end one.
    pub fn in_transaction(&mut self) -> sqlx::Result<&mut SqliteConnection> {
        self.is_in_transaction = true;
        self.connection()
    }

    pub fn committed(mut self) {
        self.is_in_transaction = false;
    }

    pub fn connection(&mut self) -> sqlx::Result<&mut SqliteConnection> {
        self.lent.as_mut().map(|(connection, _)| connection).ok_or(sqlx::Error::PoolClosed)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some((mut connection, permit)) = self.lent.take() else { return };
        if !self.is_in_transaction {
            return self.lender.idle.lock().push(connection);
        }
        // A connection that is not given back is closed, which also ends its transaction.
        let (lender, Ok(runtime)) = (self.lender.clone(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            match sqlx::query("ROLLBACK").execute(&mut connection).await {
                Ok(_) => lender.idle.lock().push(connection),
                Err(_) => drop(connection.close().await),
            }
            drop(permit);
        });
    }
}
