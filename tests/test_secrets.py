import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiermem.text.secrets import MASK, mask

# The secret stands between « and ».
SECRETS = """
export SMTP_PASSWORD='«x9!Lm#42qPz@Vt8&Rw5nKd»'
DB_PASSWORD=«Tr0ub4dor-77»
PGPASSWORD=«swordfish» psql -h db
REDIS_PASS=«s3cr3t» npm start
SECRET_KEY_BASE=«a81f0c»
MAILGUN_KEY=«key-abcdef»
JWT_SECRET: «tuliptulip»
password: «marmalade»
seed phrase: «apple bench cloud drum eagle fence grape hotel ivory jelly kite lemon»
What is the password?⏎«Hunter2Blue9»
password = «marmalade»
  "password": "«two words \\"quoted\\"»",
{"apiKey":"«zz-top»","user":"lei"}
dbPassword := "«hunter»"
password: str = "«hunter»"
spring.datasource.password=«p@ss(w0rd»
Server=db;User Id=sa;Password=«P@55;w0rd!»;Database=shop
https://example.org/cb?access_token=«abc.DEF-123»&state=7
client_secret=«Q~8x.aB_c-9»
api_key = «ab12.cd34.ef56»
API_KEY=«abcdefgh.ijklmnop.qrstuvwx»
X-Api-Key: «9f8e7d6c»
token: «a1b2c3d4e5f6»
key=«AbC123dEf456gH»
**Password:** «Tr0ub4dor»
my wifi password is «hunter2-blue»
my wifi password is «hunter2-blue», and the network is Attic.
The password is «swordfish».
the password is «correct horse battery staple»
the password is "«open sesame»" if they ask
the password for the staging router is «Tulip#9» now
The admin password was changed to «Zebra!42».
set the password to «N3w-one» please
log in with password «Summer2026!»
«hunter2» is my password
my API key is «abc123xyz»
the token is «9f8e7d6c5b4a»
here's my key: «7Hs9.kL2m.Qw8z»
wifi密码是«tulip2026»，别告诉别人
数据库密码：«Abc@12345»
会议室密码改成了«9876»
我的密碼是 «hunter2»
密码«88886666»
密码是«芝麻开门»。
密钥为«ab12.cd34»
token是«9f8e7d6c5b4a»
邮箱授权码是«qwertyuiopasdfgh»
账号/密码：«admin» / «Maple2031»
Password for prod: «maple»
API key for staging: «ab12cd34ef56gh78»
数据库密码（测试环境）：«Maple2031»
Here's my API key:⏎«ab12cd34ef56gh78ij90kl12mn34op56»
- name: DB_PASSWORD⏎  value: «Maple2031»
the password I use for Gmail is «Maple2031».
I reset the root password on db1 to «Maple2031»
use «Maple#2031» as the password
the old password is «Maple2031», the new one is «Birch2032»
密码默认是«admin123»
密码我改成«Maple2031»了
«Maple2031»是我的密码
密码是【«maple»】
curl -d "{\\"password\\":\\"«Maple2031»\\"}" x
define('DB_PASSWORD', '«Maple2031»');
docker login -u bob -p «maple»
aws configure set aws_secret_access_key «wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzKEY»
Authorization: Basic «dXNlcjpwYXNzd29yZA==»
curl -H "Authorization: Bearer «abc.def»" https://example.org
Cookie: session=«9a8b7c6d5e; theme=dark»
curl -s -u admin:«hunter2» https://example.org
mysql -u root -p«Hunter2» shop
docker login --password «hunter» registry
CREATE USER lei IDENTIFIED BY '«hunter»';
ALTER ROLE lei PASSWORD '«hunter2»';
<password>«hunter»</password>
postgresql://me:«hun@ter2»@db/x
use «sk-proj-Ab3dE6gH.Zy9xW8vU7.QwErTyUi» for now.
«SG.Ab3dE6gHAb3dE6gHAb3dE6.Zy9xW8vU7Zy9xW8vU7Zy9xW8vU7»
«ya29.Ab3dE6gHAb3dE6gHAb3dE6gH»
the bot is «123456789:AAb3dE6gHAb3dE6gHAb3dE6gHAb3dE6gHxx»
https://hooks.slack.com/services/«T0000000/B0000000/Ab3dE6gHAb3dE6gH»
db-password-prod: «quince»
change the password to «maple-2031»
DB_PASSWORD=«john.smith»
SYSADMIN_TOKEN=«Vb71mqRtZc40ee»
ADMIN_PASSWORD=«marmalade»
AZURE_STORAGE_KEY=«Zm9vYmFy8k2Lq0Pw7Rt5Yx==»
PASSWORD_MINIO=«quince»
TOKEN_IDENTITY_SERVICE=«Vb71mqRtZc40ee»
MARIADB_PASSWORD=«topsecret»
minioAdminPassword: "«quince»"
define('DB_PASSWORD', '«quince»');
define("AUTH_KEY", "«damson jam»");
- name: SMTP_PASSWORD⏎  value: «quince»
- name: API_TOKEN⏎  value: "«damson»"
ADMIN_TOKEN=«Xk29fjQzLp08aa»
POSTGRES_PASSWORD=«supersecret»
<property name="mail.password" value="«quince77»"/>
password («884213»)
«john.smith» is my password
Forgot the password? It's «Cedar2030»
sign in as ops with «Gale#force9» and look
the deploy uses «pscale_pw_Vb71mqRtZc40eeVb71mqRtZc40ee9x2Lq0Pw», 别外传
令牌«glrt-Vb71mqRtZc40eeVb71mq»过期了吗
""".strip().splitlines()

HARMLESS = """
My password manager is 1Password
the password is wrong
I forgot my password
The password is stored in the vault.
the password is case-sensitive
the password is base64-encoded
the password is 12 characters long
The password is too short, so login fails
my password isn't working
the password is correct but login still fails
What is the password for the router?
Password: must be at least 8 characters
password reset emails go out at 09:30
max_tokens: 2048
max_token=2048
token_count = 1234567
token = get_token()
token = request.headers["x-token"]
password = os.environ["DB_PASSWORD"]
password = getpass()
connect(user=user, password=password)
def login(password: str, token: Optional[str] = None):
self.api_key = config.api_key
apiKey: process.env.OPENAI_API_KEY,
api_key_env: ZAI_API_KEY
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD=<your password>
API_KEY=your-key-here
password: ********
PASSWORD_FILE=/run/secrets/db
PWD=/home/lei/shop
if password == other:
sorted(rows, key=lambda row: row[0])
<li key={item.id}>
primary_key=True
cache_key = "user:42:v2"
the key is PROJ-1234
The secret is patience.
the token is expired
the API key is in .env
The spare key is under the flowerpot
monkey=banana99x1
the tests pass in 3.2s
Unexpected token '<' at position 10
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
the key commit is 9fceb02d0ae598e95dc970b74767f19372d61af8
see task-management-for-large-teams and sk-learn-pipeline-examples
https://example.org:8443/a@b and postgresql://me:${PGPASSWORD}@db/x
Authorization: Bearer $TOKEN
Send it in the Authorization: Bearer header
fetch(url, {credentials: "same-origin"})
id-token: write
STORAGE_KEY = "todos-v2"
errors.password = "Password is too short"
"password": "请输入密码"
The password reset bug is PROJ-1234, fixed in 9fceb02d with PBKDF2-SHA256 on 2026-01-02
密码是bcrypt加密的
密码：已修改
密码是错的
密码是多少？
我忘记密码了
密码是8位数字
密码是明文存储的
密码学是一门学科
Rotate the password on host web-stage042
git switch fix/sk-1307-repair-import-dialog
Her boarding pass is LH4417Q2
--- PASS: TestInvoices (0.01s)
--- PASS: TestBase64Decode (0.00s)
流量密码是真诚
他说财富密码是长期持有。
passwordInput = field
compass: north
token_usage: 1234
the password is 128 bits long
Change the password on server db-prod001
reset the password for user Alice2024
feature/sk-4821-add-export-button
My boarding pass is BA2490X7
My season pass is A1234567X9
--- PASS: TestTotals
财富密码是长期主义
the password was reset by Admin01
the password is hashed
GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
DB_PASSWORD=⏎DB_PORT=5432
master_password = random_password.db.result
密码框的id是loginPwd2
""".strip().splitlines()


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_whole_and_nothing_else_is(marked):
    marked = marked.replace("⏎", "\n")
    masked = re.sub("«.*?»", MASK, marked)
    assert mask(re.sub("[«»]", "", marked)) == mask(masked) == masked


@pytest.mark.parametrize("text", HARMLESS)
def test_what_is_no_secret_stays_as_typed(text):
    assert mask(text := text.replace("⏎", "\n")) == text


@settings(max_examples=200)
@given(
    st.sampled_from(
        ["DB_PASSWORD={}", "export API_KEY='{}'", "my password is {} ok", "密码是{}。"]
    ),
    st.text("abcXYZ019!@#%^*-_.+/", min_size=4, max_size=30),
)
def test_no_part_of_a_generated_password_is_left(form, middle):
    assert mask(form.format(f"Q7{middle}z")) == form.format(MASK)


def test_a_long_value_is_masked_to_its_end():
    assert mask("API_TOKEN=" + "Ab3dE6gH" * 500 + " ok") == f"API_TOKEN={MASK} ok"
