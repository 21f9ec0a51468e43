//! The datum of Masumi's V2 escrow: 19 fields, in the order of x402's `scheme_exact_cardano.md`.

use ciborium::Value;
use pallas_codec::utils::MaybeIndefArray;
use pallas_primitives::{BigInt, Constr, Fragment, PlutusData};
use purser_domain::{
    address::{Credential, Shelley},
    time::Timestamp,
    x402::Lock,
};

const FIELDS: usize = 19;
const REFERENCE_SIGNATURE: usize = 5;
const SUBMIT_RESULT_TIME: usize = 13;
const UNLOCK_TIME: usize = 14;
const SELLER_COOLDOWN: usize = 16;
const BUYER_COOLDOWN: usize = 17;
const STATE: usize = 18;
/// CBOR's tag for constructor zero.
const FIRST_TAG: u64 = 121;
const ANY_CONSTRUCTOR_TAG: u64 = 102;
const BIG_NUMBER_TAG: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    FundsLocked,
    ResultSubmitted,
    RefundRequested,
    Disputed,
    WithdrawAuthorized,
    RefundAuthorized,
}

#[derive(Clone, Copy)]
pub(super) enum Redeemer {
    SetRefundRequested = 1,
    WithdrawRefund = 3,
}

fn constructor(index: u64, fields: Vec<PlutusData>) -> PlutusData {
    let fields =
        if fields.is_empty() { MaybeIndefArray::Def(fields) } else { MaybeIndefArray::Indef(fields) };
    PlutusData::Constr(Constr { tag: FIRST_TAG + index, any_constructor: None, fields })
}

fn optional(value: Option<PlutusData>) -> PlutusData {
    constructor(value.is_none().into(), value.into_iter().collect())
}

fn bytes(bytes: &[u8]) -> PlutusData {
    PlutusData::BoundedBytes(bytes.to_vec().into())
}

fn integer(value: i64) -> PlutusData {
    PlutusData::BigInt(BigInt::Int(value.into()))
}

fn address(address: Shelley) -> PlutusData {
    let credential = |credential| match credential {
        Credential::Key(hash) => constructor(0, vec![bytes(&hash)]),
        Credential::Script(hash) => constructor(1, vec![bytes(&hash)]),
    };
    constructor(
        0,
        vec![
            credential(address.payment()),
            optional(address.stake().map(|stake| constructor(0, vec![credential(stake)]))),
        ],
    )
}

/// The contract compares data and not bytes, so a seller may write a datum in any way that the ledger can read.
fn plain(cbor: &Value) -> Option<PlutusData> {
    let built = |index: u64, fields: &Value| {
        let fields = fields.as_array().filter(|_| index < 7)?;
        Some(constructor(index, fields.iter().map(plain).collect::<Option<_>>()?))
    };
    match cbor {
        Value::Bytes(content) => Some(bytes(content)),
        Value::Integer(number) => Some(PlutusData::BigInt(BigInt::Int(i128::from(*number).try_into().ok()?))),
        Value::Tag(BIG_NUMBER_TAG, digits) => {
            let digits = digits.as_bytes()?;
            let small = digits
                .iter()
                .try_fold(0_i64, |sum, digit| sum.checked_mul(256)?.checked_add((*digit).into()));
            Some(small.map_or_else(|| PlutusData::BigInt(BigInt::BigUInt(digits.clone().into())), integer))
        }
        Value::Tag(ANY_CONSTRUCTOR_TAG, pair) => match pair.as_array()?.as_slice() {
            [index, fields] => built(index.as_integer()?.try_into().ok()?, fields),
            _ => None,
        },
        Value::Tag(tag, fields) => built(tag.checked_sub(FIRST_TAG)?, fields),
        _ => None,
    }
}

/// Writing to memory cannot fail.
fn encode(data: &PlutusData) -> Vec<u8> {
    data.encode_fragment().unwrap_or_default()
}

impl Redeemer {
    pub fn encode(self) -> Vec<u8> {
        encode(&constructor(self as u64, Vec::new()))
    }
}

#[derive(Clone)]
pub(super) struct Datum([PlutusData; FIELDS]);

impl Datum {
    /// With no return address, a refund may go wherever the buyer's own transaction sends it.
    pub fn at_lock(buyer: Shelley, lock: &Lock, collateral: u32) -> Self {
        let [pay_by, submit_result, unlock, arbitration] =
            lock.deadlines.map(|deadline| integer(deadline.millis()));
        Self([
            address(buyer),
            optional(None),
            address(lock.seller),
            optional(lock.terms.payout.and_then(|payout| payout.cardano()).map(address)),
            bytes(&lock.reference_key),
            bytes(&lock.reference_signature),
            bytes(&lock.seller_nonce),
            bytes(&lock.buyer_nonce),
            bytes(&lock.agent),
            integer(collateral.into()),
            bytes(lock.terms.input_hash.as_slice()),
            bytes(&[]),
            pay_by,
            submit_result,
            unlock,
            arbitration,
            integer(0),
            integer(0),
            constructor(State::FundsLocked as u64, Vec::new()),
        ])
    }

    pub fn decode(hexadecimal: &str) -> Option<Self> {
        let cbor = ciborium::from_reader(hex::decode(hexadecimal).ok()?.as_slice()).ok()?;
        let PlutusData::Constr(datum) = &plain(&cbor)? else { return None };
        datum.fields.clone().to_vec().try_into().ok().map(Self)
    }

    pub fn encode(&self) -> Vec<u8> {
        encode(&constructor(0, self.0.to_vec()))
    }

    /// The contract lets no two outputs of one transaction share a reference signature.
    pub fn is_same_job(&self, other: &Self) -> bool {
        self.0[REFERENCE_SIGNATURE] == other.0[REFERENCE_SIGNATURE]
    }

    pub fn state(&self) -> Option<State> {
        use State::*;
        let PlutusData::Constr(state) = &self.0[STATE] else { return None };
        let states =
            [FundsLocked, ResultSubmitted, RefundRequested, Disputed, WithdrawAuthorized, RefundAuthorized];
        states.into_iter().find(|each| FIRST_TAG + *each as u64 == state.tag)
    }

    /// By when the seller must submit a result, and the buyer dispute it.
    pub fn deadlines(&self) -> Option<[Timestamp; 2]> {
        let time = |field: &PlutusData| match field {
            PlutusData::BigInt(BigInt::Int(millis)) => {
                i128::from(*millis).try_into().ok().map(Timestamp::from_millis)
            }
            _ => None,
        };
        Some([time(&self.0[SUBMIT_RESULT_TIME])?, time(&self.0[UNLOCK_TIME])?])
    }

    pub fn disputed(mut self, buyer_cooldown: Timestamp) -> Self {
        self.0[SELLER_COOLDOWN] = integer(0);
        self.0[BUYER_COOLDOWN] = integer(buyer_cooldown.millis());
        self.0[STATE] = constructor(State::Disputed as u64, Vec::new());
        self
    }
}

#[cfg(test)]
mod tests {
    use pallas_addresses::{Network, ShelleyAddress, ShelleyDelegationPart, ShelleyPaymentPart};
    use purser_domain::{B256, address::Address, escrow::EscrowTerms};

    use super::*;

    fn enterprise(byte: u8) -> Shelley {
        let address = ShelleyAddress::new(
            Network::Testnet,
            ShelleyPaymentPart::key_hash([byte; 28].into()),
            ShelleyDelegationPart::Null,
        );
        Shelley::parse(&address.to_bech32().unwrap()).unwrap()
    }

    #[test]
    fn a_datum_matches_the_specifications_vector() {
        let contract = Address::Cardano(enterprise(0));
        let lock = Lock {
            terms: EscrowTerms {
                contract,
                payout: None,
                agent: None,
                input_hash: B256::repeat_byte(0x44),
                job: None,
                result_minutes: 0,
                dispute_minutes: 0,
            },
            seller: enterprise(0x22),
            reference_key: vec![0xa1, 1, 1],
            reference_signature: vec![0x55; 16],
            seller_nonce: vec![0x33; 32],
            buyer_nonce: Vec::new(),
            agent: Vec::new(),
            deadlines: [0, 1, 2, 3]
                .map(|hours| Timestamp::from_millis(1_785_756_000_000 + hours * 3_600_000)),
            unechoed: Vec::new(),
        };
        let vector = "d8799fd8799fd8799f581c11111111111111111111111111111111111111111111111111111111ffd87a80ffd87a80d8799fd8799f581c22222222222222222222222222222222222222222222222222222222ffd87a80ffd87a8043a1010150555555555555555555555555555555555820333333333333333333333333333333333333333333333333333333333333333340401a0015e65e58204444444444444444444444444444444444444444444444444444444444444444401b0000019fc75a1f001b0000019fc7910d801b0000019fc7c7fc001b0000019fc7feea800000d87980ff";
        assert_eq!(hex::encode(Datum::at_lock(enterprise(0x11), &lock, 1_435_230).encode()), vector);
        assert_eq!(Datum::decode(vector).unwrap().deadlines(), Some([lock.deadlines[1], lock.deadlines[2]]));
    }

    #[test]
    fn a_datum_reads_the_same_however_it_is_written() {
        let datum = |deadline: &str, state: &str| {
            Datum::decode(&format!("d8799f{}{}0000{state}ff", "40".repeat(12), deadline.repeat(4))).unwrap()
        };
        let usual = datum("1903e8", "d87a80");
        assert_eq!(usual.state(), Some(State::ResultSubmitted));
        for (deadline, state) in [("c24203e8", "d866820180"), ("c25f41004203e8ff", "d8669f019fffff")] {
            assert_eq!(datum(deadline, state).encode(), usual.encode());
        }
        assert!(Datum::decode(&"d87981".repeat(5000)).is_none());
    }
}
