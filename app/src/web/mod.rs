//! The app's HTTP edge: its routes, who is signed in, and how answers are shaped.

mod extract;
mod render;
mod reply;
pub(crate) mod spreadsheet;

use axum::{
    Router, middleware,
    routing::{get, post},
};
pub(crate) use extract::{Posted, SignedIn};
use purser_gateway::{Error, Visitor};
pub(crate) use render::{Page, Tab};
pub(crate) use reply::{Done, Failure, Result};

pub(crate) use crate::islands::Secret;
use crate::pages::{
    account, activity, agents, backup, connect, consent, controls, inbox, merchant, passes, policy, recovery,
    request, scripts, settings, start, wallets, withdraw,
};

#[derive(Clone)]
pub struct App {
    pub visitor: Visitor,
    pub is_sandbox: bool,
    /// The folder that serves this build's CSS and wasm, with no slash at either end.
    pub bundle_path: &'static str,
}

pub fn router(app: App) -> Router {
    Router::new()
        .route("/", get(inbox::page))
        .route("/start", get(start::page))
        .route("/burst/approve", post(request::answer::approve_burst))
        .route("/burst/decline", post(request::answer::decline_burst))
        .route("/requests/{id}", get(request::page))
        .route("/requests/{id}/approve", post(request::answer::approve))
        .route("/requests/{id}/decline", post(request::answer::decline))
        .route("/requests/{id}/receipt", get(request::downloads::receipt))
        .route("/requests/{id}/content", get(request::downloads::content))
        .route("/requests/{id}/dispute", post(request::escrow::dispute))
        .route("/requests/{id}/image", get(request::downloads::image))
        .route("/activity", get(activity::page))
        .route("/activity/spending", get(activity::spending::page))
        .route("/activity.csv", get(activity::export::download))
        .route("/agents", get(agents::page))
        .route("/agents/{id}", get(policy::page).post(policy::save))
        .route("/agents/{id}/preview", post(policy::outline::preview))
        .route("/agents/{id}/pause", post(agents::pause))
        .route("/agents/{id}/resume", post(agents::resume))
        .route("/agents/{id}/revoke", post(agents::revoke))
        .route("/agents/{id}/lift", post(policy::exceptions::lift))
        .route("/agents/{id}/leases/{lease}/end", post(policy::exceptions::end_lease))
        .route("/agents/{id}/token", post(scripts::renew))
        .route("/scripts", get(scripts::page).post(scripts::create))
        .route("/connect", get(connect::code_page).post(connect::enter_code))
        .route("/connect/{id}", get(connect::page).post(connect::approve))
        .route("/connect/{id}/attach", post(connect::attach))
        .route("/connect/{id}/deny", post(connect::deny))
        .route("/wallets", get(wallets::page).post(wallets::add))
        .route("/wallets/{id}/withdraw", get(withdraw::page).post(withdraw::ask))
        .route("/passes", get(passes::new_page).post(passes::create))
        .route("/passes/{id}", get(passes::page).post(passes::save_limits))
        .route("/passes/{id}/state", post(passes::set_state))
        .route("/passes/{id}/keys", post(passes::keys::create))
        .route("/passes/{id}/keys/{key}/off", post(passes::keys::switch_off))
        .route("/merchants", get(merchant::open::page).post(merchant::open::create))
        .nest("/merchants/{merchant}", merchant_routes())
        .route("/freeze", post(controls::freeze))
        .route("/unfreeze", post(controls::unfreeze))
        .route("/limits", post(controls::save_limits))
        .route("/settings", get(settings::page))
        .route("/backup", get(backup::page).post(backup::confirm))
        .route("/backup/phrase", post(backup::show_phrase))
        .route("/settings/sign-in", get(settings::sign_in::page))
        .route("/passkeys", post(settings::sign_in::add_passkey))
        .route("/passkeys/{id}/remove", post(settings::sign_in::remove_passkey))
        .route("/openid/link", post(settings::sign_in::link_provider))
        .route("/openid/unlink", post(settings::sign_in::unlink_provider))
        .route("/sessions/{id}/end", post(settings::sign_in::end_session))
        .route("/sign-out-everywhere", post(settings::sign_in::sign_out_everywhere))
        .merge(notification_routes())
        .route("/welcome/{token}", get(account::welcome_page).post(account::sign_up))
        .route("/sign-in", get(account::sign_in_page).post(account::sign_in))
        .route("/recover/{token}", get(recovery::page).post(recovery::recover))
        .route("/sign-in/openid", get(account::begin_openid))
        .route("/sign-in/openid/callback", get(account::finish_openid))
        .route("/sign-out", post(account::sign_out))
        .route("/oauth/authorize", get(consent::page).head(consent::state))
        .fallback(async || Failure::from(Error::NotFound("page")))
        .layer(middleware::from_fn_with_state(app.clone(), reply::present))
        .with_state(app)
}

fn merchant_routes() -> Router<App> {
    use merchant::{export, payment, payments, setup, webhooks};
    Router::new()
        .route("/", get(payments::page))
        .route("/payments.csv", get(export::download))
        .route("/payments/{id}", get(payment::page))
        .route("/payments/{id}/refund", post(payment::refund))
        .route("/setup", get(setup::page))
        .route("/keys", post(setup::create_key))
        .route("/keys/{id}/revoke", post(setup::revoke_key))
        .route("/terminals", post(setup::add_terminal))
        .route("/terminals/{id}", post(setup::change_terminal))
        .route("/payout", post(setup::set_payout))
        .route("/webhooks", get(webhooks::page).post(webhooks::save))
        .route("/webhooks/{id}/replay", post(webhooks::replay))
}

fn notification_routes() -> Router<App> {
    use settings::{devices, notifications};
    Router::new()
        .route("/settings/notifications", get(notifications::page).post(notifications::choose_news))
        .route("/settings/ntfy", post(notifications::add_topic))
        .route("/settings/pairing", post(notifications::pairing_code))
        .route("/devices", post(devices::add))
        .route("/devices/{id}/renew", post(devices::renew))
        .route("/devices/{id}/test", post(devices::test))
        .route("/devices/{id}/arrived", post(devices::arrived))
        .route("/devices/{id}/remove", post(devices::remove))
}
