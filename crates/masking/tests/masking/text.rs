use tracebaton_masking::{Masker, PseudonymKey, Settings};

use crate::{kinds, masker};

/// Each line is `input  =>  output`, or just an input that must stay as it is.
fn check(settings: &str, cases: &str) {
    let masker = masker(settings);
    let mut wrong = Vec::new();
    for case in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (input, expected) = case.split_once("  =>  ").unwrap_or((case, case));
        let masked = masker.mask_text(input);
        if kinds(&masked) != expected || masker.mask_text(&masked) != masked {
            wrong.push(format!("{input}  gave  {masked}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn emails() {
    check(
        "",
        r#"
        Write to Amara.O+loans@mail.example.co.uk.  =>  Write to [email].
        user:amara@example.com  =>  user:[email]
        <o'brien@example.ie>, b'ana@example.com'  =>  <[email]>, b'[email]'
        Hi\nnina@example.com\nBye  =>  Hi\n[email]\nBye
        ?to=ana%40example.com&q=ask+bo%2Bx%2540example.com  =>  ?to=[email]&q=ask+[email]
        "jos\u00e9\u0040example.com"  =>  "[email]"
        请联系ana@example.com谢谢  =>  请联系[email]谢谢
        4155550123@sms.example.com  =>  [email]
        logo@2x.png react@18.2.0-beta.rc git@github.com:a/b.git @app.route a@b
        "#,
    );
}

#[test]
fn cards() {
    check(
        "",
        r#"
        4111111111111111  =>  [card]
        Pay with 5555-5555-5555-4444, or 3782 822463 10005.  =>  Pay with [card], or [card].
        on 2027-01-02 4111 1111 1111 1111 12/28  =>  on 2027-01-02 [card] 12/28
        4111111111111111 4012888888881881 $20  =>  [card] [card] $20
        q=4111%201111%201111%201111&r=4111+1111+1111+1111  =>  q=[card]&r=[card]
        4111\u202f1111\u202f1111\u202f1111  =>  [card]
        LIKE '%4111111111111111%'  =>  LIKE '%[card]%'
        card 4111111111111111 EUR, $4111111111111111  =>  card [card] EUR, $4111111111111111
        my card is 1234 5678 9012 3456  =>  my card is [card]
        My credit card. Number is 4222222222222  =>  My credit card. Number is [card]
        {"card":4111111111111111,"n":[1,4111111111111111]}  =>  {"card":"[card]","n":[1,"[card]"]}
        {"a":"{\"pan\": 4111111111111111}"}  =>  {"a":"{\"pan\": \"[card]\"}"}
        {"a": ": 4111111111111111, b"}  =>  {"a": ": [card], b"}
        4111111111111112 and 0.4111111111111111 and 4111111111111111.5
        {"order_id": 4111111111111111, "amount": 4111111111111111}
        txn_4111111111111111 00-4bf92f3577b34da6a3ce929d0e0e4736-4111111111111111-01
        card created 1767344000120
        "#,
    );
}

#[test]
fn phones() {
    check(
        "",
        r#"
        +14155550123, +44 (0)20 7946 0958 or (415) 555-0123.  =>  [phone], [phone] or [phone].
        Try 415-555-0123x12 or 020 7946 0958  =>  Try [phone] or [phone]
        Call me at 555 0123. Tel. 5550123  =>  Call me at [phone]. Tel. [phone]
        {"phoneNumber":4155550123,"phones":["555 0123","555 0124"]}  =>  {"phoneNumber":"[phone]","phones":["[phone]","[phone]"]}
        ?n=%2B14155550123 "\u002B33 6 12 34 56 78"  =>  ?n=[phone] "[phone]"
        phone 555-0123 5000 dollars  =>  phone [phone] 5000 dollars
        The call took 1234567 ms; a phone costs 1234567; {"mobile": 12500000}
        up +12500000, +1 250 000, +1234567.89; invoice 415-555-0123
        "#,
    );
}

#[test]
fn bank_accounts_and_national_ids() {
    check(
        "",
        r#"
        GB82 WEST 1234 5698 7654 32 and de89370400440532013000.  =>  [iban] and [iban].
        BE68 5390 0754 7034 FROM  =>  [iban] FROM
        IBAN: DE00370400440532013000  =>  IBAN: [iban]
        078-05-1120; SSN 078051120; {"ssn":78051120}  =>  [national_id]; SSN [national_id]; {"ssn":"[national_id]"}
        passport no. X1234567, driver's license D123-4567-8901  =>  passport no. [national_id], driver's license [national_id]
        QQ123456C QQ 12 34 56 C 12345678Z  =>  [national_id] [national_id] [national_id]
        123.456.789-09 RSSMRA85T10A562S 11010519491231002X  =>  [national_id] [national_id] [national_id]
        DE00370400440532013000 INV-078-05-1120 order 078-05-1120 tax 1250000
        "#,
    );
}

#[test]
fn addresses() {
    check(
        "",
        r#"
        from 203.0.113.7:443, ip 8.8.8.8.  =>  from [ip]:443, ip [ip].
        [2001:db8::8a2e:370:7334]:80  =>  [[ip]]:80
        127.0.0.1 0.0.0.0 1.2.3.4 version 10.0.19.1 Chrome/120.0.0.0 1.3.6.1.4.1.311.21
        12:30:45 aa:bb:cc:dd:ee:ff x[1000::2] std::vector €1.250.100.200
        "#,
    );
}

#[test]
fn secrets() {
    check(
        "",
        r#"
        use sk-proj-abcdefghijklmnopqrstuvwx now  =>  use [secret] now
        \nghp_abcdefghijklmnopqrstuvwxyzABCDEFGHIJ AKIAIOSFODNN7EXAMPLE  =>  \n[secret] [secret]
        eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2lnbmF0dXJl.  =>  [secret].
        Authorization: Basic YTpi, then Bearer abc123def456.  =>  Authorization: Basic [secret], then Bearer [secret].
        a -----BEGIN RSA PRIVATE KEY-----\nMIIE+a/b\n-----END RSA PRIVATE KEY-----\nb  =>  a [secret]\nb
        postgres://app:p%40ss@db.example.com/x  =>  postgres://app:[secret]@db.example.com/x
        {"password":"a \"b\" c\\","apiKey":12345,"n":1}  =>  {"password":"[secret]\\","apiKey":"[secret]","n":1}
        {"cmd":"TOKEN=\"abc123xyz\"","n":1}  =>  {"cmd":"TOKEN=\"[secret]\"","n":1}
        {'client_secret': 'a b', 'authorization': ['Bearer x']}  =>  {'client_secret': '[secret]', 'authorization': ['[secret]']}
        ?access_token=abc&page=2 Password=a,b;Database=c  =>  ?access_token=[secret]&page=2 Password=[secret];Database=c
        %7B%22password%22%3A%22a%20b%22%7D  =>  %7B%22password%22%3A%22[secret]%22%7D
        my password is hunter2. CVV 123  =>  my password is [secret]. CVV [secret]
        send it with bearer 9f8e7d6c5b4a3f2e  =>  send it with bearer [secret]
        curl -s -u ana:hunter2 localhost --user 'bo:x'  =>  curl -s -u ana:[secret] localhost --user 'bo:[secret]'
        post to https://hooks.slack.com/services/T01/B02/abcDEF.  =>  post to https://hooks.slack.com/services/[secret].
        docker run -u app:staff, the bearer 2 days later, https://discord.com/api/users
        {"password":"cut sho  =>  {"password":"[secret]
        Cookie: a=b; c=d\nHost: x  =>  Cookie: [secret]\nHost: x
        ["Enter password:", "next", {"password": {"type": "string"}, "secret": null}]
        {"max_tokens": 4096, "token": "USDC", "next_page_token": "abc123def456", "authorization": "granted"}
        sk-learn-pipeline-example hf_hub_download_with_many_more_retries Bearer bonds, a password 8 long
        "#,
    );
}

#[test]
fn secrets_under_varied_keys() {
    check(
        "",
        r#"
        password1=letmein&password_confirmation=letmein  =>  password1=[secret]&password_confirmation=[secret]
        API_KEY_2=abc SECRET_KEY_BASE=abc OPENAI_KEY=a8Kq2LmZ90  =>  API_KEY_2=[secret] SECRET_KEY_BASE=[secret] OPENAI_KEY=[secret]
        {"api_keys":["a8Kq2LmZ90"],"secretValue":"a","cookies":"id=7"}  =>  {"api_keys":["[secret]"],"secretValue":"[secret]","cookies":"[secret]"}
        [{"name": "DB_PASSWORD", "value": "a b"}]  =>  [{"name": "DB_PASSWORD", "value": "[secret]"}]
        "{\"Key\":\"api-key\",\"Value\":\"abc\"}"  =>  "{\"Key\":\"api-key\",\"Value\":\"[secret]\"}"
        - name: DB_PASSWORD\n  value: letmein  =>  - name: DB_PASSWORD\n  value: [secret]
        <wsse:Password>a b</wsse:Password> \u003cpin\u003e1234\u003c/pin\u003e  =>  <wsse:Password>[secret]</wsse:Password> \u003cpin\u003e[secret]\u003c/pin\u003e
        Secret 1: patience. Good passwords: long. SORT_KEY=date, login <user> <password> now
        {"topic": "password", "value": 12, "name": "fee", "value": 30, "secret_database": "main"}
        "#,
    );
}

#[test]
fn secrets_in_pairs() {
    check(
        "",
        r#"
        [(b'host', b'api'), (b'x-api-key', b'a8Kq2LmZ90')]  =>  [(b'host', b'api'), (b'x-api-key', b'[secret]')]
        [["Authorization","Basic YTpi"],["Cookie", "id=7; a=b"]]  =>  [["Authorization","[secret]"],["Cookie", "[secret]"]]
        "[\n  \"x-auth-token\",\n  \"letmein22\"\n]"  =>  "[\n  \"x-auth-token\",\n  \"[secret]\"\n]"
        getenv("DB_PASSWORD", "hunter2222") set('pin', '1234')  =>  getenv("DB_PASSWORD", "[secret]") set('pin', '[secret]')
        ('token', '9f8e7d6c5b4a39281706  =>  ('token', '[secret]
        [["password", "it's-a-Secret99"], ["pwd", "p@ss\"w0rd!x9"]]  =>  [["password", "[secret]"], ["pwd", "[secret]"]]
        {"q": "[\"secret\", \"a8\\\"Kq2LmZ90\"]"}  =>  {"q": "[\"secret\", \"[secret]\"]"}
        {"q": "('secret', 'a8Kq2LmZ90", "next": 1}  =>  {"q": "('secret', '[secret]", "next": 1}
        (u'password' , u'P@ssword"!')  =>  (u'password' , u'[secret]')
        ["x-api-key", "9f8e7d6c5b4a39281706", "host", "api"]  =>  ["x-api-key", "[secret]", "host", "api"]
        ["password", "address1", "city"] ["pin", "2024", "x"]
        {"required": ["password", "username"], "tags": ["auth", "oauth2-client"]}
        ["api_key", "s3_bucket"] ("password", "password2") ("enter a password", "a8Kq2LmZ90")
        "#,
    );
}

#[test]
fn text_that_was_clean_under_one_key_is_masked_under_another() {
    let masker = masker("");
    let masked = ["order", "phone"].map(|key| kinds(&masker.mask_attribute(key, "555 0123")));
    assert_eq!(masked, ["555 0123", "[phone]"]);
}

#[test]
fn figures_dates_and_ids_stay() {
    check(
        "",
        r#"
        96000 96,000.00 $1,250,000 12 500 000 1.250.000,50 -0.0123456789 1e-05 100%
        2027-01-02 02-01-2027 10:30 02/01/2027 2027-01-02T09:00:00.123456+01:00 20270102 2020-2021
        1767344000 1767344000123 1767344000123456 1767344000123456789
        550e8400-e29b-41d4-a716-446655440000 12345678-1234-4234-8234-123456789012 01ARZ3NDEKTSV4RRFFQ69G5FAV
        e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 4bf92f3577b34da6
        gpt-4o-2024-08-06 v1.4.2 loan-application-8841 t-102 ISBN 978-0-306-40615-7
        2019 2020 2021 2022; 4100 4200 4300 4400; 100 200 3000; 0 1 2 3 4 5 6 7 8 9
        "#,
    );
}

#[test]
fn the_operators_keys_and_patterns() {
    let settings = r#"
        skip = ["ip"]
        secret_keys = ["launch_code"]
        personal_keys = ["full_name", "address"]
        pattern = [
            { name = "employee", regex = '\bEMP-\d{6}' },
            { name = "badge", regex = 'badge": (\d+)' },
            { name = "key", regex = 'KEY=\S+', secret = true },
        ]"#;
    check(
        settings,
        r#"
        a\nEMP-123456 at 203.0.113.7  =>  a\n[employee] at 203.0.113.7
        {"cmd":"KEY=\"abc\"","n":1}  =>  {"cmd":"[secret]","n":1}
        "{\"badge\": 77, \"n\": 1}"  =>  "{\"badge\": \"[badge]\", \"n\": 1}"
        {"launchCode":"a","fullName":"Amara Okafor"}  =>  {"launchCode":"[secret]","fullName":"[personal]"}
        {"address":{"street":"1 Elm St","zip":[94110]},"n":1}  =>  {"address":{"street":"[personal]","zip":["[personal]"]},"n":1}
        "#,
    );
}

#[test]
fn spellings_of_one_value_share_a_pseudonym() {
    let masker = masker("");
    let groups = [
        ["Ana@Example.com", "ana%40example.com", r"ana\u0040example.com"],
        ["bo@example.com"; 3],
        ["4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111"],
        ["+1 415 555 0123", "(415) 555-0123", "415.555.0123"],
        ["+1 315 555 0123"; 3],
    ];
    let mut seen = Vec::new();
    for group in groups {
        let [first, rest @ ..] = group.map(|text| masker.mask_text(text));
        assert!(rest.iter().all(|other| *other == first), "{group:?}");
        assert!(!seen.contains(&first));
        seen.push(first);
    }
    let other = Masker::new(&Settings::default(), PseudonymKey::new(&[8; PseudonymKey::LEN]));
    assert_ne!(other.mask_text("bo@example.com"), masker.mask_text("bo@example.com"));
}

#[test]
fn a_bare_value_is_found_under_the_pseudonym_its_label_gave_it() {
    let masker = masker("");
    let stored = masker.mask_text("phone: 555 0123");
    assert!(masker.spellings("555-0123").iter().any(|it| stored.ends_with(it.as_str())));
}

#[test]
fn bad_settings_name_the_cause() {
    let error = |text| toml::from_str::<Settings>(text).unwrap_err().to_string();
    assert!(error("pattern = [{ name = 'a', regex = '(' }]").contains("unclosed group"));
    assert!(error("pattern = [{ name = 'a:b', regex = 'x' }]").contains("a pattern's name"));
    assert!(error("skip = ['name']").contains("national_id"));
}
