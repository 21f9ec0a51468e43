//! Bounds the calls in flight, so that past what a node can serve it refuses at once and its memory stays flat.
//!
//! Only agents' and sellers' calls are counted. The holder's pages therefore always get through.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use purser_domain::B256;
use purser_gateway::secrets::{bearer, hash_token};
use serde_json::json;

/// These check their token before they read a body, so a stranger cannot hold a place by sending one slowly.
const COUNTED_PATHS: [&str; 5] = ["/mcp", "/v1/", "/supported", "/verify", "/settle"];
const MOST_FOR_ONE: usize = 128;
const MOST_IN_ALL: usize = 1024;
/// Past this many in all, a caller gets only a few, which keeps the rest for those that ask little.
const CROWDED: usize = MOST_IN_ALL / 2;
const FEW: usize = 4;

#[derive(Default)]
pub struct Crowd(Mutex<(usize, HashMap<B256, usize>)>);

struct Place<'a>(&'a Crowd, B256);

impl Crowd {
    fn enter(&self, caller: B256) -> Result<Place<'_>, (StatusCode, &'static str)> {
        let (all, each) = &mut *self.0.lock();
        match each.get(&caller).copied().unwrap_or_default() {
            MOST_FOR_ONE.. => {
                Err((StatusCode::TOO_MANY_REQUESTS, "This token has too many calls in flight."))
            }
            own if *all >= MOST_IN_ALL || (*all >= CROWDED && own >= FEW) => {
                Err((StatusCode::SERVICE_UNAVAILABLE, "This server is too busy."))
            }
            own => {
                *all += 1;
                each.insert(caller, own + 1);
                Ok(Place(self, caller))
            }
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let (all, each) = &mut *self.0.0.lock();
        *all -= 1;
        if let Some(own @ 2..) = each.remove(&self.1) {
            each.insert(self.1, own - 1);
        }
    }
}

pub async fn admit(State(crowd): State<Arc<Crowd>>, request: Request, next: Next) -> Response {
    let is_counted = COUNTED_PATHS.iter().any(|path| request.uri().path().starts_with(path));
    let token = bearer(request.headers()).filter(|_| is_counted);
    match token.map(|token| crowd.enter(hash_token(token))).transpose() {
        Ok(_place) => next.run(request).await,
        Err((status, why)) => {
            let message = format!("{why} Nothing was done; try again in a second.");
            let body = json!({ "error": { "type": "rate_limit_error", "code": "rate_limited", "message": message } });
            (status, [(header::RETRY_AFTER, "1")], Json(body)).into_response()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_leaves_room_for_the_quiet_and_gives_it_all_back() {
        let (crowd, caller) = (Crowd::default(), |number: u32| hash_token(&number.to_string()));
        let enter = |number, times| (0..times).flat_map(|_| crowd.enter(caller(number))).collect::<Vec<_>>();
        let places: Vec<_> = (0..200).map(|number| enter(number, 200)).collect();
        assert_eq!(places.iter().map(Vec::len).take(6).collect::<Vec<_>>(), [128, 128, 128, 128, 4, 4]);
        assert_eq!(places.iter().map(Vec::len).sum::<usize>(), MOST_IN_ALL);
        drop(places);
        assert_eq!(*crowd.0.lock(), Default::default());
    }
}
