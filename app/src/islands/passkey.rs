//! Passes a prompt to the browser's passkey manager, and returns its answer as JSON.

use leptos::prelude::window;
use serde::{Deserialize, Serialize};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::DomException;
use webauthn_rs_proto::{
    CreationChallengeResponse, PublicKeyCredential, RegisterPublicKeyCredential, RequestChallengeResponse,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Prompt {
    Get { nonce: String, options: Box<RequestChallengeResponse> },
    Create { nonce: String, options: Box<CreationChallengeResponse> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Answer {
    Get { nonce: String, credential: PublicKeyCredential },
    Create { nonce: String, credential: RegisterPublicKeyCredential },
}

pub async fn answer(prompt: Prompt) -> Result<String, String> {
    if !js_sys::Reflect::has(&window(), &"PublicKeyCredential".into()).unwrap_or(false) {
        return Err(
            "This browser cannot use passkeys. Open this page in Safari, Chrome, Edge or Firefox.".into()
        );
    }
    let answer = ask_browser(prompt).await.map_err(|error| {
        match error.dyn_ref::<DomException>().map(DomException::name).as_deref() {
            Some("InvalidStateError") => "This device already has a passkey for your account.",
            _ => "The passkey prompt was closed or timed out. Nothing has changed.",
        }
    })?;
    serde_json::to_string(&answer).map_err(|error| error.to_string())
}

async fn ask_browser(prompt: Prompt) -> Result<Answer, JsValue> {
    let manager = window().navigator().credentials();
    let credential = async |promise| {
        JsFuture::from(promise).await.map(JsValue::unchecked_into::<web_sys::PublicKeyCredential>)
    };
    Ok(match prompt {
        Prompt::Get { nonce, options } => Answer::Get {
            nonce,
            credential: credential(manager.get_with_options(&(*options).into())?).await?.into(),
        },
        Prompt::Create { nonce, options } => Answer::Create {
            nonce,
            credential: credential(manager.create_with_options(&(*options).into())?).await?.into(),
        },
    })
}
