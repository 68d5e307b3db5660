// One authority and one certificate for the mocks of a whole worker. Making them takes longer than a typical test.
import { createAuthority, issue } from '../../lib/pki/certificates.ts';

export const MOCK_AUTHORITY = await createAuthority('mock');
export const MOCK_CREDENTIAL = await issue(MOCK_AUTHORITY, { commonName: 'api', hosts: ['127.0.0.1'] });
