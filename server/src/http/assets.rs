//! The files embedded in the binary.

use axum::{
    Router,
    http::{HeaderMap, header},
    response::IntoResponse,
    routing::get,
};

pub const BUNDLE_PATH: &str = env!("BUNDLE_PATH");

macro_rules! public {
    ($name:literal) => {
        (concat!("/", $name), include_bytes!(concat!("../../../public/", $name)).as_slice())
    };
}

macro_rules! built {
    ($name:literal) => {
        (
            concat!("/", env!("BUNDLE_PATH"), "/", $name),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name)).as_slice(),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")).as_slice(),
        )
    };
}

pub fn router() -> Router {
    let mut router = Router::new();
    for ((path, bytes), content_type) in [
        (public!("icon.png"), "image/png"),
        (public!("icon.svg"), "image/svg+xml"),
        (public!("manifest.webmanifest"), "application/manifest+json"),
        (public!("service-worker.js"), "text/javascript"),
    ] {
        router = router.route(
            path,
            get(async move || {
                ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "max-age=3600")], bytes)
            }),
        );
    }
    for ((path, plain, gzipped), content_type) in [
        (built!("app.css"), "text/css"),
        (built!("app.js"), "text/javascript"),
        (built!("app_bg.wasm"), "application/wasm"),
    ] {
        let serve = async move |request: HeaderMap| {
            let headers = [
                (header::CONTENT_TYPE, content_type),
                (header::CACHE_CONTROL, "max-age=31536000, immutable"),
                (header::VARY, "accept-encoding"),
            ];
            let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
            match accepted
                .is_some_and(|encodings| encodings.split(',').any(|encoding| encoding.trim() == "gzip"))
            {
                true => (headers, [(header::CONTENT_ENCODING, "gzip")], gzipped).into_response(),
                false => (headers, plain).into_response(),
            }
        };
        router = router.route(path, get(serve));
    }
    router
}
