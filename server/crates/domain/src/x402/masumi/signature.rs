//! A seller's signature over its terms (CIP-8).

use alloy_primitives::B256;
use coset::{Algorithm, CborSerializable, CoseKey, CoseSign1, KeyType, Label, cbor::Value, iana};
use pallas_crypto::{
    hash::Hasher,
    key::ed25519::{PublicKey, Signature},
};

use crate::address::{Credential, Shelley};

const CURVE: Label = Label::Int(iana::OkpKeyParameter::Crv as i64);
const PUBLIC_KEY: Label = Label::Int(iana::OkpKeyParameter::X as i64);
const PRIVATE_KEY: Label = Label::Int(iana::OkpKeyParameter::D as i64);

fn find<'a>(fields: &'a [(Label, Value)], wanted: &Label) -> Option<&'a Value> {
    fields.iter().find(|(label, _)| label == wanted).map(|(_, value)| value)
}

pub(super) fn verify(key: &[u8], signed: &[u8], seller: Shelley, digest: B256) -> Option<()> {
    let (key, signed) = (CoseKey::from_slice(key).ok()?, CoseSign1::from_slice(signed).ok()?);
    let public: [u8; 32] = find(&key.params, &PUBLIC_KEY)?.as_bytes()?.as_slice().try_into().ok()?;
    let (header, eddsa) = (&signed.protected.header, Some(Algorithm::Assigned(iana::Algorithm::EdDSA)));
    let holds = key.kty == KeyType::Assigned(iana::KeyType::OKP)
        && (&key.alg, &header.alg) == (&eddsa, &eddsa)
        && find(&key.params, &CURVE) == Some(&Value::from(iana::EllipticCurve::Ed25519 as i64))
        && find(&key.params, &PRIVATE_KEY).is_none()
        && (key.key_id.is_empty() || header.key_id.is_empty() || key.key_id == header.key_id)
        && find(&header.rest, &Label::Text("address".into()))?.as_bytes()? == seller.as_bytes()
        && find(&signed.unprotected.rest, &Label::Text("hashed".into())) == Some(&Value::Bool(false))
        && signed.payload.as_deref() == Some(digest.as_slice())
        // This is what ties the signature to the address, and not just to some key.
        && seller.payment() == Credential::Key(*Hasher::<224>::hash(&public));
    let signature = Signature::try_from(signed.signature.as_slice()).ok()?;
    (holds && PublicKey::from(public).verify(signed.tbs_data(&[]), &signature)).then_some(())
}
